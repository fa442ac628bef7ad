-- Stands in for commands.lua when every command acquires from one token bucket, which is most traffic. It keeps the
-- state of token-bucket.lua, but serves equal commands in one step and leaves the readings to PlainBucketBatch.
-- ARGV[2] lists runs of keys that are each asked for the same: so many times this amount, under this limit.
-- Replies with the time and each bucket afterwards. One that refused any comes after a zero and the number served.
local runs, keys, call = ARGV[2], KEYS, redis.call
local stored, replies, replied = call('MGET', unpack(keys)), { pack('>I7', now), false }, 1
for from = 1, #runs, 37 do
  local first, last, repeats, amount, count, burst, period = read('<HHBdddd', runs, from)
  for key = first, last do
    local tag, used, progress, at, since = read_bucket(stored[key])
    used, progress, at = refill(used, progress, at, tag == OVERDRAWN, count, burst, period)
    if used == 0 then since = at end
    local served = repeats
    if used + amount * repeats > burst then
      served = used < burst and floor((burst - used) / amount) or 0
      replied = replied + 1
      replies[replied] = pack('BB', 0, served)
    end
    used = used + amount * served
    local bucket = pack(BUCKET, PLAIN, used, progress, at, since)
    if served > 0 then
      local life = at - now + used * period / count
      stored[key] = bucket
      call('SET', keys[key], bucket, 'EX', expiry_after(life < CEILING and life or CEILING))
    end
    replied = replied + 1
    replies[replied] = bucket
  end
end
return table.concat(replies)
