-- Keys are never deleted: after a delete, a server over maxmemory would accept the writes that follow.
-- The margin covers rounding, and on the applications' clocks the skew between them.
local margin_seconds, spelled = ARGV[1] == '' and 2 or 60, {}

local function expiry_after(micros)
  local seconds = (micros - micros % 1000000) / 1000000 + margin_seconds
  -- Formatting a number is slow, so long lives are rounded up to a few values, whose texts are reused.
  if seconds > 3600 then seconds = seconds - seconds % 256 + 256 end
  local text = spelled[seconds]
  if not text then
    text = string.format('%d', seconds > 1 and seconds or 1)
    spelled[seconds] = text
  end
  return text
end
