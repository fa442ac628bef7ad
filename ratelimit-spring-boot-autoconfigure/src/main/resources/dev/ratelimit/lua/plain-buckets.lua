-- Stands in for commands.lua when every command acquires from one token bucket, which is most traffic. It keeps the
-- state of token-bucket.lua, but serves equal commands in one step and leaves the readings to PlainBucketBatch.
-- Replies with the time, then for each group its bucket afterwards and how many of its commands were served.
local groups, call = ARGV[2], redis.call
local stored, replies, lives = call('MGET', unpack(KEYS)), { pack('>I7', now) }, {}

for group = 1, #groups / 35 do
  local key, repeats, amount, count, burst, period = read('<HBdddd', groups, group * 35 - 34)
  local raw, tag, used, progress, at, since = stored[key]
  if raw and #raw == 27 then tag, used, progress, at, since = read('>BI6I6I7I7', raw) end
  if tag ~= 84 and tag ~= 68 then used, progress, at = 0, 0, now end
  if used > burst and tag == 84 then used = burst end
  if now > at then
    local tokens, remainder = mul_div(now - at, count, period)
    used, progress, at = used - tokens, progress + remainder, now
    if progress >= period then used, progress = used - 1, progress - period end
  end
  if used <= 0 then used, progress, since = 0, 0, at end

  local served = repeats
  if used + amount * repeats > burst then served = used < burst and floor((burst - used) / amount) or 0 end
  used = used + amount * served
  local bucket = pack('>BI6I6I7I7', 84, used, progress, at, since)
  if served > 0 then
    local life = at - now + used * period / count
    stored[key], lives[key] = bucket, life < CEILING and life or CEILING
  end
  replies[group * 2], replies[group * 2 + 1] = bucket, string.char(served)
end

for key, life in pairs(lives) do call('SET', KEYS[key], stored[key], 'EX', expiry_after(life)) end
return table.concat(replies)
