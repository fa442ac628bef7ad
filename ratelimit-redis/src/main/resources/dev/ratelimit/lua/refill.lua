-- A token bucket's stored form and its refill, for token-bucket.lua and plain-buckets.lua.
-- Stored: 'T', or 'D' when overdrawn; used (6 bytes), progress (6), at (7), busy since (7).
local BUCKET, PLAIN, OVERDRAWN = '>BI6I6I7I7', 84, 68

local function read_bucket(raw)
  if raw and #raw == 27 then
    local tag, used, progress, at, since = read(BUCKET, raw)
    if tag == PLAIN or tag == OVERDRAWN then return tag, used, progress, at, since end
  end
  return PLAIN, 0, 0, now, 0
end

-- Gives used, progress and at as of now. Use above the burst is forgiven, unless it is owed.
local function refill(used, progress, at, owed, count, burst, period)
  if used > burst and not owed then used = burst end
  if now > at then
    local tokens, remainder = mul_div(now - at, count, period)
    used, progress, at = used - tokens, progress + remainder, now
    if progress >= period then used, progress = used - 1, progress - period end
  end
  if used <= 0 then return 0, 0, at end
  return used, progress, at
end
