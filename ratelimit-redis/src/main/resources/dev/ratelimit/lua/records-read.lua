-- Replies with the time (8 bytes), and then for each key the length of its value (4) and that value.
local parts = { struct.pack('>i8', now) }
for i, raw in ipairs(redis.call('MGET', unpack(KEYS))) do
  parts[i + 1] = raw and struct.pack('>I4', #raw) .. raw or struct.pack('>I4', 0)
end
return table.concat(parts)
