-- Stored: 'S', then entries of id (6 bytes) and expiry (7), soonest first.
local function slots()
  local ENTRY, SIZE, LIFE, RETRY = '>I6I7', 13, 15000000, 1000000

  local function expiry(s, from)
    local _, expires = read(ENTRY, s.held, from)
    return expires
  end

  local function until_whole(s) return s.held == '' and 0 or expiry(s, #s.held - SIZE + 1) - now end

  local function take(s, _, _, id)
    s.held = s.held .. pack(ENTRY, id, now + max(until_whole(s), LIFE))
    return id
  end

  local function free(s, _, _, id)
    local from = find_entry(s.held, SIZE, id)
    if from then s.held = s.held:sub(1, from - 1) .. s.held:sub(from + SIZE) end
  end

  return {
    retry = RETRY,
    load = function(raw)
      return { held = raw and #raw % SIZE == 1 and raw:sub(1, 1) == 'S' and raw:sub(2) or '', bucket = false }
    end,
    advance = function(s)
      local from = 1
      while from < #s.held and expiry(s, from) <= now do from = from + SIZE end
      if from > 1 then s.held = s.held:sub(from) end
    end,
    wait_for = function(s, m, cost) return cost <= m.count - #s.held / SIZE and 0 or RETRY end,
    remaining = function(s, m) return m.count - #s.held / SIZE end,
    until_whole = until_whole,
    charge = take,
    refund = free,
    renew = function(s, m, id)
      free(s, m, 1, id)
      take(s, m, 1, id)
    end,
    dump = function(s) return 'S' .. s.held end,
  }
end
