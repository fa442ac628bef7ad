-- Nominations are a sorted set, scored by their end. ARGV: the time, a lifetime in milliseconds, the capacity, global buckets.
local now_millis = math.floor(now / 1000)
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', string.format('%d', now_millis))
local ends, room = string.format('%d', now_millis + ARGV[2]), ARGV[3] - redis.call('ZCARD', KEYS[1])
for i = 4, #ARGV do
  room = room - redis.call('ZADD', KEYS[1], room > 0 and 'GT' or 'XX', ends, ARGV[i])
end
redis.call('EXPIRE', KEYS[1], string.format('%d', math.floor(ARGV[2] / 1000) + 60))
return ''
