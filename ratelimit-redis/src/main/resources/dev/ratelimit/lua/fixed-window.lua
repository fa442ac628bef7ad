-- Stored: 'F', end of the window (7 bytes), used (6).
local function fixed_window()
  local FORMAT, TAG = '>BI7I6', 70

  -- Lua has no time zones, so a calendar bucket brings the window edges around the application's time.
  local function window_end(m)
    if m.edges then
      for _, edge in ipairs(m.edges) do
        if now < edge then return edge end
      end
    end
    return now - now % m.period + m.period
  end

  return {
    load = function(raw)
      if raw and #raw == 14 then
        local tag, ends, used = read(FORMAT, raw)
        if tag == TAG then return { ends = ends, used = used, bucket = false } end
      end
      return { ends = 0, used = 0, bucket = false }
    end,
    advance = function(s, m)
      if now >= s.ends then s.ends, s.used = window_end(m), 0 end
    end,
    wait_for = function(s, m, cost) return s.used + cost <= m.count and 0 or s.ends - now end,
    remaining = function(s, m) return m.count - s.used end,
    until_whole = function(s) return s.used == 0 and 0 or s.ends - now end,
    charge = function(s, _, units)
      s.used = min(s.used + units, MAX_USED)
      return s.ends
    end,
    refund = function(s, _, units, stamp)
      if stamp == s.ends then s.used = max(0, s.used - units) end
    end,
    dump = function(s) return pack(FORMAT, TAG, s.ends, s.used) end,
  }
end
