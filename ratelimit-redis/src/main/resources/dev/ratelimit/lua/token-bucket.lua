-- refill.lua has the stored form.
local function token_bucket()
  local function time_for(s, m, tokens)
    local count = m.count
    if tokens <= 0 or count == 0 then return 0 end
    local quotient, remainder = mul_div(tokens, m.period, count)
    local early = s.progress - remainder
    return s.at - now + quotient - (early - early % count) / count
  end

  return {
    load = function(raw)
      local tag, used, progress, at, since = read_bucket(raw)
      return { tag = tag, used = used, progress = progress, at = at, since = since, bucket = false }
    end,
    advance = function(s, m)
      s.used, s.progress, s.at = refill(s.used, s.progress, s.at, s.tag == OVERDRAWN or m.shared, m.count, m.burst, m.period)
      if s.used == 0 then s.since, s.tag = 0, PLAIN end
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
    dump = function(s) return pack(BUCKET, s.tag, s.used, s.progress, s.at, s.since) end,
  }
end
