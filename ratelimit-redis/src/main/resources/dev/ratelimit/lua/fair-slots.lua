-- Stored: 'P', last id (5 bytes), contended until (7); then entries of id (6), expiry (7) and member (6), soonest first.
-- Expiries are even. The lowest bit flags a refusal, which a script that knows no such flag reads as a microsecond.
local function fair_slots()
  local HEADER, HEADER_SIZE, ENTRY, SIZE, TAG = '>BI5I7', 13, '>I6I7I6', 19, 80
  local LIFE, RETRY, MEMORY, SLOTS_PER_REFUSAL = 15000000, 1000000, 60000000, 8

  local function even(micros) return micros - micros % 2 end

  local function last_expiry(s) return s.held == '' and now or even(read('>I7', s.held, #s.held - SIZE + 7)) end

  local function tally(s, from, change)
    local expiry_byte, member = read('>BI6', s.held, from + 12)
    local holding = s.holdings[member] or { slots = 0, refusals = 0 }
    holding.slots, holding.refusals = holding.slots + change, holding.refusals + expiry_byte % 2 * change
    s.holdings[member] = holding.slots > 0 and holding or nil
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

  local function fits_after_cuts(s, requester, wanted, leeway, usable)
    local weight, rank = weight_and_rank(requester)
    local filled = wanted * weight
    for member, holding in pairs(s.holdings) do
      local its_weight, its_rank = weight_and_rank(member)
      if its_rank < rank then
        filled = filled + holding.slots * weight
      elseif its_rank == rank and member ~= requester then
        local level = is_pressing(holding) and wanted - leeway or wanted
        filled = filled + min(holding.slots * weight, max(weight, level * its_weight))
      end
    end
    return filled <= usable * weight
  end

  local function has_room(s, m)
    local requester, held = m.max_wait, #s.held / SIZE
    local weight, rank = weight_and_rank(requester)
    local kept = max(1, floor(math.sqrt(m.count / 2)))
    local ceiling = max(1, m.count - kept * rank)
    if s.contended_until <= now then return held < ceiling end
    local usable = ceiling - math.max(1, floor(kept / (rank + 1)))
    if held >= max(1, m.count - rank) then return false end
    if held < usable - 1 then return true end
    local own = holdings(s)[requester] or { slots = 0, refusals = 0 }
    local wanted, leeway = own.slots + 1, 2 * kept
    if is_pressing(own) then wanted, leeway = wanted + floor(wanted / 2), 0 end
    if fits_after_cuts(s, requester, wanted, leeway, usable) then return true end
    if own.slots == 0 then return held < ceiling end
    local lower, behind = 0, 0
    for member, holding in pairs(s.holdings) do
      local its_weight, its_rank = weight_and_rank(member)
      if its_rank > rank then
        lower = lower + holding.slots
      elseif its_rank == rank and is_pressing(holding) then
        behind = behind + holding.slots * weight - own.slots * its_weight
      end
    end
    return held - lower < min(ceiling, m.count - 1, usable + max(-1, min(1, behind)))
  end

  local function note_refusal(s, m)
    local own = s.contended_until > now and holdings(s)[m.max_wait]
    if not own or own.refusals == own.slots then return end
    for at = #s.held - 6, 1, -SIZE do
      local expiry_byte, member = read('>BI6', s.held, at)
      if member == m.max_wait and expiry_byte % 2 == 0 then
        s.held = s.held:sub(1, at - 1) .. string.char(expiry_byte + 1) .. s.held:sub(at + 1)
        own.refusals, s.dirty = own.refusals + 1, true
        return
      end
    end
  end

  local function take(s, m, _, id)
    s.held = s.held .. pack(ENTRY, id, even(max(last_expiry(s), now + LIFE)), m.max_wait)
    if s.holdings then tally(s, #s.held - SIZE + 1, 1) end
    return 0
  end

  local function free(s, _, _, id)
    local from = find_entry(s.held, SIZE, id)
    if not from then return end
    if s.holdings then tally(s, from, -1) end
    s.held = s.held:sub(1, from - 1) .. s.held:sub(from + SIZE)
  end

  return {
    is_share = true,
    load = function(raw)
      if raw and #raw % SIZE == HEADER_SIZE and raw:byte() == TAG then
        local _, last, contended_until, from = read(HEADER, raw)
        while from < #raw and even(read('>I7', raw, from + 6)) <= now do from = from + SIZE end
        return { last = last, contended_until = contended_until, held = raw:sub(from) }
      end
      return { last = 0, contended_until = 0, held = '' }
    end,
    advance = function(s, m) asked_by(s, m.max_wait, MEMORY) end,
    note_refusal = note_refusal,
    wait_for = function(s, m) return has_room(s, m) and 0 or RETRY end,
    remaining = function(_, m) return m.burst end,
    until_whole = function(s) return max(s.contended_until - now, last_expiry(s) - now) end,
    charge = take,
    refund = free,
    renew = function(s, m, id)
      free(s, m, 1, id)
      take(s, m, 1, id)
    end,
    dump = function(s) return pack(HEADER, TAG, s.last, s.contended_until) .. s.held end,
  }
end
