-- Notes that a node is alive. Replies, between spaces, with the number that are, how many of those lack this node's format prefix, the witness in KEYS[3] (when and by whom it
-- was written), and the '#' of the changes in KEYS[4] and of the overrides in KEYS[2]. A witness that is gone before its time shows that data was lost.
-- ARGV: the time, the node, how many milliseconds a beat lasts, and how many seconds a witness.
local now_millis = math.floor(now / 1000)
redis.call('ZADD', KEYS[1], string.format('%d', now_millis + ARGV[3]), ARGV[2])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', string.format('%d', now_millis))
redis.call('EXPIRE', KEYS[1], '60')
local witness = redis.call('GET', KEYS[3])
if not witness then
  witness = string.format('%d', now_millis) .. ':' .. ARGV[2]
  redis.call('SET', KEYS[3], witness, 'EX', ARGV[4])
end
local earlier = 0
for _, node in ipairs(redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', '+inf')) do
  if node:sub(1, 2) ~= ARGV[2]:sub(1, 2) then earlier = earlier + 1 end
end
return redis.call('ZCARD', KEYS[1]) .. ' ' .. earlier .. ' ' .. witness .. ' ' .. (redis.call('HGET', KEYS[4], '#') or '')
  .. ' ' .. (redis.call('HGET', KEYS[2], '#') or '')
