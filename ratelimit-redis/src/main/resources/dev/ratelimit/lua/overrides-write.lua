-- Overrides are one hash. A field holds 'END VALUE', with END in epoch milliseconds, or 0 for a standing override.
-- The field '#' changes with every write, so that polling is cheap.
-- ARGV: the time, a new '#', the capacity, the lifetime in milliseconds (0: standing), then names and values.
-- An empty value removes.
local now_millis, lifetime = math.floor(now / 1000), ARGV[4] + 0
local ends_by_name, fields = {}, redis.call('HGETALL', KEYS[1])
for i = 1, #fields, 2 do
  local ends = fields[i] ~= '#' and tonumber(fields[i + 1]:match('^%d+ '))
  if ends and (ends == 0 or ends > now_millis) then ends_by_name[fields[i]] = ends end
end
local function for_caller(name) return name:find(' .* ') end
local adds_caller = false
for i = 5, #ARGV, 2 do
  adds_caller = adds_caller or (ARGV[i + 1] ~= '' and for_caller(ARGV[i]) and not ends_by_name[ARGV[i]])
end
local new_end = lifetime == 0 and 0 or now_millis + lifetime
for i = 5, #ARGV, 2 do ends_by_name[ARGV[i]] = ARGV[i + 1] ~= '' and new_end or nil end

local count, last_end, standing = 0, now_millis, false
for name, ends in pairs(ends_by_name) do
  count = count + (for_caller(name) and 1 or 0)
  last_end, standing = math.max(last_end, ends), standing or ends == 0
end
-- Only callers' overrides are bounded, so that a whole rule can always be overridden in an emergency.
if adds_caller and count > ARGV[3] + 0 then return 'full' end

redis.call('HSET', KEYS[1], '#', ARGV[2])
for i = 5, #ARGV, 2 do
  if ARGV[i + 1] ~= '' then redis.call('HSET', KEYS[1], ARGV[i], string.format('%d ', new_end) .. ARGV[i + 1]) end
end
for i = 1, #fields, 2 do
  if fields[i] ~= '#' and not ends_by_name[fields[i]] then redis.call('HDEL', KEYS[1], fields[i]) end
end
if standing then
  redis.call('PERSIST', KEYS[1])
else
  redis.call('EXPIRE', KEYS[1], string.format('%d', math.floor((last_end - now_millis) / 1000) + 60))
end
return 'ok'
