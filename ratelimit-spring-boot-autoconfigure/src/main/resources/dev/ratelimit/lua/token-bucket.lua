-- Stored: 'T', or 'D' when overdrawn; used (6 bytes), progress (6), at (7), busy since (7).
-- plain-buckets.lua reads and writes the same.
local function token_bucket()
  local FORMAT, PLAIN, OVERDRAWN = '>BI6I6I7I7', 84, 68

  local function time_for(s, m, tokens)
    local count = m.count
    if tokens <= 0 or count == 0 then return 0 end
    local quotient, remainder = mul_div(tokens, m.period, count)
    local early = s.progress - remainder
    return s.at - now + quotient - (early - early % count) / count
  end

  return {
    load = function(raw)
      if raw and #raw == 27 then
        local tag, used, progress, at, since = read(FORMAT, raw)
        if tag == PLAIN or tag == OVERDRAWN then
          return { tag = tag, used = used, progress = progress, at = at, since = since, meter = false }
        end
      end
      return { tag = PLAIN, used = 0, progress = 0, at = now, since = 0, meter = false }
    end,
    advance = function(s, m)
      local used, progress = s.used, s.progress
      if used > m.burst and s.tag == PLAIN and not m.shared then used = m.burst end
      if now > s.at then
        local period = m.period
        local tokens, remainder = mul_div(now - s.at, m.count, period)
        used, progress, s.at = used - tokens, progress + remainder, now
        if progress >= period then used, progress = used - 1, progress - period end
      end
      if used <= 0 then used, progress, s.since, s.tag = 0, 0, 0, PLAIN end
      s.used, s.progress = used, progress
    end,
    wait_for = function(s, m, cost) return time_for(s, m, s.used + cost - m.burst) end,
    remaining = function(s, m) return m.burst - s.used end,
    until_whole = function(s, m) return time_for(s, m, s.used) end,
    charge = function(s, m, units)
      if s.used == 0 then s.since = s.at end
      local used = s.used + units
      s.used, s.tag = used < MAX_USED and used or MAX_USED, used > m.burst and OVERDRAWN or PLAIN
      return s.since
    end,
    refund = function(s, _, units, stamp)
      if stamp == s.since then
        s.used = max(0, s.used - units)
        if s.used == 0 then s.progress = 0 end
      end
    end,
    dump = function(s) return pack(FORMAT, s.tag, s.used, s.progress, s.at, s.since) end,
  }
end
