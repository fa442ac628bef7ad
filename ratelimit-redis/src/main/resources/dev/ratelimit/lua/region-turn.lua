-- Gives the first node to ask in an interval 'turn', and a line for each nomination. ARGV: the time, milliseconds.
if not redis.call('SET', KEYS[1], '', 'NX', 'PX', ARGV[2]) then return '' end
local nominations = redis.call('ZRANGEBYSCORE', KEYS[2], string.format('(%d', math.floor(now / 1000)), '+inf')
return 'turn\n' .. table.concat(nominations, '\n')
