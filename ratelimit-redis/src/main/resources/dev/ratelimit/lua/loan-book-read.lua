-- Replies with the time, the units asked for, the version and the body, between tabs. loan-book-write.lua has the layout.
local raw, asked, version = redis.call('GET', KEYS[1]) or '', 0, 0
if #raw >= 56 then asked, version = struct.unpack('>I8I8', raw) end
return string.format('%d\t%d\t%d\t', now, asked, version) .. raw:sub(57)
