-- Changes the hash KEYS[1] and the sorted set KEYS[2], unless the field '#' is another than was expected.
-- ARGV: the time, the expected '#', the new one, the seconds to keep both keys (0: for good), and how many values, lines and
-- removed names follow. Then those, with each value after its name. The rest are removed lines.
if (redis.call('HGET', KEYS[1], '#') or '') ~= ARGV[2] then return 'conflict' end
-- This comes first, since a server over maxmemory refuses only a script's first write.
redis.call('HSET', KEYS[1], '#', ARGV[3])
local lines = 8 + 2 * ARGV[5]
local removed_names = lines + ARGV[6]
local removed_lines = removed_names + ARGV[7]
for i = 8, lines - 1, 2 do redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1]) end
for i = lines, removed_names - 1 do redis.call('ZADD', KEYS[2], '0', ARGV[i]) end
for i = removed_names, removed_lines - 1 do redis.call('HDEL', KEYS[1], ARGV[i]) end
for i = removed_lines, #ARGV do redis.call('ZREM', KEYS[2], ARGV[i]) end
for _, key in ipairs(KEYS) do
  if ARGV[4] == '0' then redis.call('PERSIST', key) else redis.call('EXPIRE', key, ARGV[4]) end
end
return 'ok'
