-- The overrides in format 1 are one hash. A field holds 'END VALUE', with END in epoch milliseconds, or 0 for a standing override.
-- The field '#' changes with every write.
-- ARGV: the time, a new '#', then names and values. An empty value removes.
redis.call('HSET', KEYS[1], '#', ARGV[2])
for i = 3, #ARGV, 2 do
  if ARGV[i + 1] == '' then redis.call('HDEL', KEYS[1], ARGV[i]) else redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1]) end
end
redis.call('PERSIST', KEYS[1])
return 'ok'
