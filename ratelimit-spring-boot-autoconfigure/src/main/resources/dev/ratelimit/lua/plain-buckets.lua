-- Stands in for commands.lua when every command acquires from one token bucket, which is most traffic. It is
-- token-bucket.lua with no tables and few calls, and takes half the time. Arguments, state and reply are the same.
local commands, call = ARGV[2], redis.call
local stored, lives, replies, reply_count = call('MGET', unpack(KEYS)), {}, {}, 0
local last_meter, count, burst, period

-- Until so many tokens have come back, from the time of the last refill.
local function time_for(tokens, progress)
  local product = tokens * period
  if product < CEILING then
    product = progress - product
    return (product % count - product) / count
  end
  local quotient, remainder = mul_div(tokens, period, count)
  local early = progress - remainder
  return quotient - (early - early % count) / count
end

for from = 4, #commands, 28 do
  local key, meter, amount = read('<HHxxxxxd', commands, from)
  if meter ~= last_meter then last_meter, count, burst, period = meter, read('<ddd', ARGV[3], meter * 34 - 31) end

  local raw, tag, used, progress, at, since = stored[key]
  if raw and #raw == 27 then tag, used, progress, at, since = read('>BI6I6I7I7', raw) end
  if tag ~= 84 and tag ~= 68 then used, progress, at = 0, 0, now end
  if used > burst and tag == 84 then used = burst end
  if now > at then
    local tokens, remainder = mul_div(now - at, count, period)
    used, progress, at = used - tokens, progress + remainder, now
    if progress >= period then used, progress = used - 1, progress - period end
  end
  if used <= 0 then used, progress, since = 0, 0, 0 end

  local ahead, fit, wanted, stamp = at - now, 0, 1, 0
  if amount > burst then
    fit, wanted = 2, 0
  elseif used + amount > burst then
    fit, wanted = 1, used + amount - burst
  else
    if used == 0 then since = at end
    used, stamp = used + amount, since
    if used == 0 then wanted = 0 end
    stored[key] = pack('>BI6I6I7I7', 84, used, progress, at, since)
  end
  local until_whole = used > 0 and ahead + time_for(used, progress) or 0
  if fit == 0 then lives[key] = until_whole end
  reply_count = reply_count + 1
  replies[reply_count] = pack('<Bddddddd', fit, count, burst, burst - used,
    wanted > 0 and ahead + time_for(wanted, progress) or 0, now + until_whole, 0, stamp)
end

for key, until_whole in pairs(lives) do call('SET', KEYS[key], stored[key], 'EX', expiry_after(until_whole)) end
return table.concat(replies)
