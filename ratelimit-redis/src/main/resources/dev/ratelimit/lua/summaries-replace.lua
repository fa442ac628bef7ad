-- Replaces the summary ARGV[2] with ARGV[3], unless its node has written another since.
local fields = redis.call('HGETALL', KEYS[1])
for i = 2, #fields, 2 do
  if fields[i] == ARGV[2] then redis.call('HSET', KEYS[1], fields[i - 1], ARGV[3]) end
end
return 'ok'
