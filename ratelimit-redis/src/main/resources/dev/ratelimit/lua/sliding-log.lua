-- Stored: 'L', used (6 bytes), then entries of time (7) and units (6), oldest first.
local function sliding_log()
  local HEADER, ENTRY, SIZE, TAG = '>BI6', '>I7I6', 13, 76

  local function newest(s)
    if s.log == '' then return 0, 0 end
    return read(ENTRY, s.log, #s.log - SIZE + 1)
  end

  return {
    load = function(raw)
      if raw and #raw % SIZE == 7 then
        local tag, used, from = read(HEADER, raw)
        if tag == TAG then return { used = used, log = raw:sub(from), bucket = false } end
      end
      return { used = 0, log = '', bucket = false }
    end,
    advance = function(s, m)
      local from = 1
      while from < #s.log do
        local at, units = read(ENTRY, s.log, from)
        if at + m.period > now then break end
        s.used, from = s.used - units, from + SIZE
      end
      if from > 1 then s.log = s.log:sub(from) end
    end,
    wait_for = function(s, m, cost)
      local excess, from, at, units = s.used + cost - m.count, 1, nil, nil
      while excess > 0 do
        at, units, from = read(ENTRY, s.log, from)
        excess = excess - units
      end
      return at and at + m.period - now or 0
    end,
    remaining = function(s, m) return m.count - s.used end,
    until_whole = function(s, m) return s.log == '' and 0 or newest(s) + m.period - now end,
    charge = function(s, _, units)
      local added = min(units, MAX_USED - s.used)
      if added == 0 then return 0 end
      s.used = s.used + added
      local at, held = newest(s)
      if at >= now then
        s.log = s.log:sub(1, -SIZE - 1) .. pack(ENTRY, at, held + added)
        return at
      end
      s.log = s.log .. pack(ENTRY, now, added)
      return now
    end,
    refund = function(s, _, units, stamp)
      for from = #s.log - SIZE + 1, 1, -SIZE do
        local at, held = read(ENTRY, s.log, from)
        if at < stamp then return end
        if at == stamp then
          s.used = s.used - min(units, held)
          local kept = units < held and pack(ENTRY, at, held - units) or ''
          s.log = s.log:sub(1, from - 1) .. kept .. s.log:sub(from + SIZE)
          return
        end
      end
    end,
    dump = function(s) return pack(HEADER, TAG, s.used) .. s.log end,
  }
end
