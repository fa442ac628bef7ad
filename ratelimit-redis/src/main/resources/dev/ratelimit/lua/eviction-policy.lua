-- Replies with maxmemory-policy and aof_enabled, between a space. Each is empty if INFO is denied.
-- A script asks, because a proxy may not pass INFO on.
local function info(section, pattern)
  local text = redis.pcall('INFO', section)
  return type(text) == 'string' and text:match(pattern) or ''
end
return info('memory', 'maxmemory_policy:([%w-]+)') .. ' ' .. info('persistence', 'aof_enabled:(%d)')
