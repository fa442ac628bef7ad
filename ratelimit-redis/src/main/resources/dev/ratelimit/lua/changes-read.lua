-- Replies with one line for the time, one for each name's value in the hash KEYS[1] (empty if it has none), and then the lines
-- of the sorted set KEYS[2] that are in the range.
-- ARGV: the time, the range's start, end and limit, then the names.
local reply = { string.format('%d', now) }
for i = 5, #ARGV do reply[i - 3] = redis.call('HGET', KEYS[1], ARGV[i]) or '' end
if ARGV[4] ~= '0' then
  for _, line in ipairs(redis.call('ZRANGEBYLEX', KEYS[2], '[' .. ARGV[2], '(' .. ARGV[3], 'LIMIT', '0', ARGV[4])) do
    reply[#reply + 1] = line
  end
end
return table.concat(reply, '\n')
