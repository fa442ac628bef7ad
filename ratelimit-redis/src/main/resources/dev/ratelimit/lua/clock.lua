-- Begins every script. ARGV[1] is the time in microseconds, or empty for this server's.
local now
if ARGV[1] == '' then
  local time = redis.pcall('TIME')
  if time.err then return redis.error_reply('NOTIME ' .. time.err) end
  now = time[1] * 1000000 + time[2]
else
  now = ARGV[1] + 0
end
