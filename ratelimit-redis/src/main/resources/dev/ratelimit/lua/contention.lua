-- Tracks contention for fair-rate.lua and fair-slots.lua, as Contention.java does. Their buckets carry the member in
-- the field max_wait, packed as its id (32 bits), weight (7) and rank (2). A stored id is one higher, so that zero
-- stands for nobody.
local function weight_and_rank(member)
  local rank = member % 4
  return (member % 512 - rank) / 4, rank
end

local function asked_by(s, member, memory)
  local id = (member - member % 512) / 512 + 1
  if s.last == 0 then
    s.last, s.dirty = id, true
  elseif id ~= s.last and s.contended_until < now + memory / 2 then
    s.last, s.contended_until, s.dirty = id, now + memory, true
  end
end
