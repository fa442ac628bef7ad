-- Stored: 'P', last id (5 bytes), contended until (7); then entries of id (6), expiry (7) and member (6), soonest first.
-- Expiries are even. The lowest bit flags a refusal, which a script that knows no such flag reads as a microsecond.
--include shares
local HEADER, HEADER_SIZE, ENTRY, SIZE, TAG = '>BI5I7', 13, '>I6I7I6', 19, 80
local LIFE, RETRY, MEMORY, SLOTS_PER_REFUSAL = 15000000, 1000000, 60000000, 8

local function even(micros) return micros - micros % 2 end

local function last_expiry(s) return s.held == '' and now or even(read('>I7', s.held, #s.held - SIZE + 7)) end

local function tally(s, from, change)
  local expiry_byte, holder = read('>BI6', s.held, from + 12)
  local holding = s.holdings[holder] or { slots = 0, refusals = 0 }
  holding.slots, holding.refusals = holding.slots + change, holding.refusals + expiry_byte % 2 * change
  s.holdings[holder] = holding.slots > 0 and holding or nil
end

-- The slots of each member are counted only when the limit is nearly full, and then kept up for the whole batch.
local function holdings(s)
  if not s.holdings then
    s.holdings = {}
    for from = 1, #s.held, SIZE do tally(s, from, 1) end
  end
  return s.holdings
end

local function is_pressing(holding) return holding.refusals * SLOTS_PER_REFUSAL > holding.slots end

local function fits_after_cuts(s, wanted, leeway, usable)
  local filled = wanted * weight
  for holder, holding in pairs(s.holdings) do
    local its_weight, its_rank = weight_and_rank(holder)
    if its_rank < rank then
      filled = filled + holding.slots * weight
    elseif its_rank == rank and holder ~= member then
      local level = is_pressing(holding) and wanted - leeway or wanted
      filled = filled + min(holding.slots * weight, max(weight, level * its_weight))
    end
  end
  return filled <= usable * weight
end

local function has_room(s)
  local held = #s.held / SIZE
  local kept = max(1, floor(math.sqrt(count / 2)))
  local ceiling = max(1, count - kept * rank)
  if s.contended_until <= now then return held < ceiling end
  local usable = ceiling - max(1, floor(kept / (rank + 1)))
  if held >= max(1, count - rank) then return false end
  if held < usable - 1 then return true end
  local own = holdings(s)[member] or { slots = 0, refusals = 0 }
  local wanted, leeway = own.slots + 1, 2 * kept
  if is_pressing(own) then wanted, leeway = wanted + floor(wanted / 2), 0 end
  if fits_after_cuts(s, wanted, leeway, usable) then return true end
  if own.slots == 0 then return held < ceiling end
  local lower, behind = 0, 0
  for holder, holding in pairs(s.holdings) do
    local its_weight, its_rank = weight_and_rank(holder)
    if its_rank > rank then
      lower = lower + holding.slots
    elseif its_rank == rank and is_pressing(holding) then
      behind = behind + holding.slots * weight - own.slots * its_weight
    end
  end
  return held - lower < min(ceiling, count - 1, usable + max(-1, min(1, behind)))
end

local function note_refusal(s)
  local own = s.contended_until > now and holdings(s)[member]
  if not own or own.refusals == own.slots then return end
  for at = #s.held - 6, 1, -SIZE do
    local expiry_byte, holder = read('>BI6', s.held, at)
    if holder == member and expiry_byte % 2 == 0 then
      s.held = s.held:sub(1, at - 1) .. string.char(expiry_byte + 1) .. s.held:sub(at + 1)
      own.refusals, s.dirty = own.refusals + 1, true
      return
    end
  end
end

local function load(raw)
  if not (raw and #raw % SIZE == HEADER_SIZE and raw:byte() == TAG) then return { last = 0, contended_until = 0, held = '' } end
  local _, last, contended_until, from = read(HEADER, raw)
  while from < #raw and even(read('>I7', raw, from + 6)) <= now do from = from + SIZE end
  return { last = last, contended_until = contended_until, held = raw:sub(from) }
end

local function wait_for(s)
  if has_room(s) then return 0 end
  if op == ACQUIRE then note_refusal(s) end
  return RETRY
end

local function change(s)
  local from = (op == REFUND or op == RENEW) and find_entry(s.held, 1, SIZE, pack('>I6', step.stamp))
  if from then
    if s.holdings then tally(s, from, -1) end
    s.held = s.held:sub(1, from - 1) .. s.held:sub(from + SIZE)
  end
  if op == ACQUIRE or op == CHARGE or op == RENEW then
    s.held = s.held .. pack(ENTRY, step.stamp, even(max(last_expiry(s), now + LIFE)), member)
    if s.holdings then tally(s, #s.held - SIZE + 1, 1) end
  end
end

local function until_whole(s) return max(s.contended_until, last_expiry(s)) - now end

local function dump(s) return pack(HEADER, TAG, s.last, s.contended_until) .. s.held end

shares(MEMORY, load, nil, wait_for, change, until_whole, dump)
