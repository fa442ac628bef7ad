-- Notes that a node is alive. Replies with the number that are, a space, and the '#' of the overrides in KEYS[2].
-- ARGV: the time, the node, how many milliseconds a beat lasts.
local now_millis = math.floor(now / 1000)
redis.call('ZADD', KEYS[1], string.format('%d', now_millis + ARGV[3]), ARGV[2])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', string.format('%d', now_millis))
redis.call('EXPIRE', KEYS[1], '60')
return redis.call('ZCARD', KEYS[1]) .. ' ' .. (redis.call('HGET', KEYS[2], '#') or '')
