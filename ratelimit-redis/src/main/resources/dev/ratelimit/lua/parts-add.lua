-- Each key is a sorted set of the callers who have one part in their key, scored by the second at which their listing ends.
-- ARGV: the time, the most members of a set, and for each key a member and its seconds.
local call, now_seconds = redis.call, math.floor(now / 1000000)
for i, key in ipairs(KEYS) do
  local member, seconds = ARGV[2 * i + 1], ARGV[2 * i + 2]
  local ends = math.max(now_seconds + seconds, call('ZSCORE', key, member) or 0)
  call('ZADD', key, string.format('%d', ends), member)
  local first = call('ZRANGEBYSCORE', key, '-inf', '+inf', 'WITHSCORES', 'LIMIT', '0', '1')
  if first[2] + 0 < now_seconds or call('ZCARD', key) > ARGV[2] + 0 then call('ZREM', key, first[1]) end
  if call('TTL', key) < seconds + 0 then call('EXPIRE', key, seconds) end
end
return 'ok'
