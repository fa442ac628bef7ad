-- Replies with maxmemory-policy, or with nothing if INFO is denied. A script asks, because a proxy may not pass INFO on.
local info = redis.pcall('INFO', 'memory')
return type(info) == 'string' and info:match('maxmemory_policy:([%w-]+)') or ''
