-- Replies with the hash's '#'. If that differs from ARGV[2], a line follows for each override in force:
-- its name, the milliseconds left (0: standing) and its value, between tabs.
local lines, now_millis = { redis.call('HGET', KEYS[1], '#') or '' }, math.floor(now / 1000)
if lines[1] ~= ARGV[2] then
  local fields = redis.call('HGETALL', KEYS[1])
  for i = 1, #fields, 2 do
    local ends, value = fields[i + 1]:match('^(%d+) (.+)$')
    if ends and (ends == '0' or ends + 0 > now_millis) then
      lines[#lines + 1] = fields[i] .. string.format('\t%d\t', math.max(0, ends - now_millis)) .. value
    end
  end
end
return table.concat(lines, '\n')
