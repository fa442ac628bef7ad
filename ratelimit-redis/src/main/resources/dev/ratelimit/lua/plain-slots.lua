-- Stands in for commands.lua when every command takes or frees one slot. The readings are left to PlainSlotBatch.
-- ARGV[2] lists the commands: the key, whether it frees, the limit and the slot's id.
-- Replies with the time, and for each command whether it was carried out, the slots left, and when the last expires.
local commands, call, pool = ARGV[2], redis.call, slots()
local stored, states, lives, replies, m = call('MGET', unpack(KEYS)), {}, {}, { pack('>d', now) }, {}
for key = 1, #KEYS do
  states[key] = pool.load(stored[key])
  pool.advance(states[key])
end
for from = 1, #commands, 19 do
  local key, frees, id
  key, frees, m.count, id = read('>HBdd', commands, from)
  local s = states[key]
  local change = frees == 1 and pool.refund or pool.remaining(s, m) >= 1 and pool.charge
  if change then change(s, m, 1, id) end
  local life = pool.until_whole(s)
  if change then lives[key] = life end
  replies[#replies + 1] = pack('>Bdd', change and 1 or 0, pool.remaining(s, m), life)
end
for key, life in pairs(lives) do call('SET', KEYS[key], pool.dump(states[key]), 'EX', expiry_after(life)) end
return table.concat(replies)
