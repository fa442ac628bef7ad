-- Stored: 'W', start of the window (7 bytes), its count (6), the count of the one before (6).
local function sliding_window()
  local FORMAT, TAG = '>BI7I6I6', 87

  local function remaining(s, m)
    local weighted, fraction = mul_div(s.previous, min(m.period, s.starts + m.period - now), m.period)
    return m.count - s.current - weighted - (fraction > 0 and 1 or 0)
  end

  return {
    load = function(raw)
      if raw and #raw == 20 then
        local tag, starts, current, previous = read(FORMAT, raw)
        if tag == TAG then return { starts = starts, current = current, previous = previous, bucket = false } end
      end
      return { starts = 0, current = 0, previous = 0, bucket = false }
    end,
    advance = function(s, m)
      local starts = now - now % m.period
      if starts > s.starts then
        s.previous = starts == s.starts + m.period and s.current or 0
        s.starts, s.current = starts, 0
      end
    end,
    wait_for = function(s, m, cost)
      if cost <= remaining(s, m) then return 0 end
      local until_end, room = s.starts + m.period - now, m.count - s.current - cost
      if room >= 0 then return until_end - mul_div(room, m.period, s.previous) end
      return until_end + m.period - mul_div(m.count - cost, m.period, s.current)
    end,
    remaining = remaining,
    until_whole = function(s, m)
      local until_end = s.starts + m.period - now
      if s.current > 0 then return until_end + m.period end
      return s.previous > 0 and until_end or 0
    end,
    charge = function(s, _, units)
      s.current = min(s.current + units, MAX_USED)
      return s.starts
    end,
    refund = function(s, m, units, stamp)
      if stamp == s.starts then
        s.current = max(0, s.current - units)
      elseif stamp == s.starts - m.period then
        s.previous = max(0, s.previous - units)
      end
    end,
    dump = function(s) return pack(FORMAT, TAG, s.starts, s.current, s.previous) end,
  }
end
