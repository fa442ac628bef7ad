-- Replies with each node's summary, after its length (4 bytes).
local fields, parts = redis.call('HGETALL', KEYS[1]), {}
for i = 2, #fields, 2 do parts[i / 2] = struct.pack('>I4', #fields[i]) .. fields[i] end
return table.concat(parts)
