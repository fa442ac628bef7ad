-- Stored: 'P', last id (5 bytes), rivals until (7); then entries of id (6), expiry (7) and member (6), soonest first.
local function fair_slots()
  local HEADER, HEADER_SIZE, ENTRY, SIZE, TAG = '>BI5I7', 13, '>I6I7I6', 19, 80
  local LIFE, RETRY, MEMORY = 15000000, 1000000, 60000000

  local function last_expiry(s) return s.held == '' and now or read('>I7', s.held, #s.held - SIZE + 7) end

  -- The slots of each member are counted only when the limit is nearly full, and then kept up for the whole batch.
  local function running(s)
    if not s.running then
      local counts, held = {}, s.held
      for from = 14, #held, SIZE do
        local member = read('>I6', held, from)
        counts[member] = (counts[member] or 0) + 1
      end
      s.running = counts
    end
    return s.running
  end

  local function has_room(s, m)
    local asker, held = m.max_wait, #s.held / SIZE
    local weight, rank = weight_and_rank(asker)
    local kept = max(1, floor(math.sqrt(m.count / 2)))
    local ceiling = max(1, m.count - kept * rank)
    local usable = s.rivals_until > now and ceiling - kept or ceiling
    if held < usable or held >= ceiling then return held < ceiling end
    local wanted = (running(s)[asker] or 0) + 1
    if wanted == 1 then return true end
    local filled = wanted * weight
    for member, count in pairs(s.running) do
      local its_weight, its_rank = weight_and_rank(member)
      if member ~= asker and its_rank <= rank then
        filled = filled + (its_rank < rank and count * weight or min(count * weight, wanted * its_weight))
      end
    end
    return filled <= usable * weight
  end

  local function take(s, m, _, id)
    s.held = s.held .. pack(ENTRY, id, max(last_expiry(s), now + LIFE), m.max_wait)
    if s.running then s.running[m.max_wait] = (s.running[m.max_wait] or 0) + 1 end
    return 0
  end

  local function free(s, _, _, id)
    local from = find_entry(s.held, SIZE, id)
    if not from then return end
    if s.running then
      local member = read('>I6', s.held, from + 13)
      s.running[member] = s.running[member] - 1
    end
    s.held = s.held:sub(1, from - 1) .. s.held:sub(from + SIZE)
  end

  return {
    is_share = true,
    load = function(raw)
      if raw and #raw % SIZE == HEADER_SIZE and raw:byte() == TAG then
        local _, last, rivals_until, from = read(HEADER, raw)
        while from < #raw and read('>I7', raw, from + 6) <= now do from = from + SIZE end
        return { last = last, rivals_until = rivals_until, held = raw:sub(from) }
      end
      return { last = 0, rivals_until = 0, held = '' }
    end,
    advance = function(s, m) asked_by(s, m.max_wait, MEMORY) end,
    follow = function() end,
    wait_for = function(s, m) return has_room(s, m) and 0 or RETRY end,
    remaining = function(_, m) return m.burst end,
    until_whole = function(s) return max(s.rivals_until - now, last_expiry(s) - now) end,
    charge = take,
    refund = free,
    renew = function(s, m, id)
      free(s, m, 1, id)
      take(s, m, 1, id)
    end,
    dump = function(s) return pack(HEADER, TAG, s.last, s.rivals_until) .. s.held end,
  }
end
