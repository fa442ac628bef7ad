-- Replies with a digit for each key, which is 1 if it is there.
local digits = {}
for i, key in ipairs(KEYS) do digits[i] = redis.call('TTL', key) == -2 and '0' or '1' end
return table.concat(digits)
