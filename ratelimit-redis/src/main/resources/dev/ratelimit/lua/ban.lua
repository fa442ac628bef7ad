-- Stored: 'B', end of the ban (7 bytes).
local function ban()
  local FORMAT, TAG = '>BI7', 66

  local function until_whole(s) return max(0, s.ends - now) end

  return {
    is_ban = true,
    load = function(raw)
      if raw and #raw == 8 then
        local tag, ends = read(FORMAT, raw)
        if tag == TAG then return { ends = ends, bucket = false } end
      end
      return { ends = 0, bucket = false }
    end,
    advance = function() end,
    wait_for = until_whole,
    remaining = function(s) return s.ends > now and 0 or 1 end,
    until_whole = until_whole,
    charge = function(s, m)
      s.ends = max(s.ends, now + m.period)
      return 1
    end,
    refund = function(s) s.ends = 0 end,
    dump = function(s) return pack(FORMAT, TAG, s.ends) end,
  }
end
