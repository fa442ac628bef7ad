-- Stands in for commands.lua when every command acquires from one token bucket, which is most traffic. It keeps the
-- state of token-bucket.lua, but serves equal commands in one step and leaves the readings to PlainBucketBatch.
-- Replies with the time, then for each group its bucket afterwards and how many of its commands were served.
local groups, call = ARGV[2], redis.call
local stored, replies, lives = call('MGET', unpack(KEYS)), { pack('>I7', now) }, {}

for group = 1, #groups / 35 do
  local key, repeats, amount, count, burst, period = read('<HBdddd', groups, group * 35 - 34)
  local tag, used, progress, at, since = read_bucket(stored[key])
  used, progress, at = refill(used, progress, at, tag == OVERDRAWN, count, burst, period)
  if used == 0 then since = at end
  local served = repeats
  if used + amount * repeats > burst then served = used < burst and floor((burst - used) / amount) or 0 end
  used = used + amount * served
  local bucket = pack(BUCKET, PLAIN, used, progress, at, since)
  if served > 0 then
    local life = at - now + used * period / count
    stored[key], lives[key] = bucket, life < CEILING and life or CEILING
  end
  replies[group * 2], replies[group * 2 + 1] = bucket, string.char(served)
end

for key, life in pairs(lives) do call('SET', KEYS[key], stored[key], 'EX', expiry_after(life)) end
return table.concat(replies)
