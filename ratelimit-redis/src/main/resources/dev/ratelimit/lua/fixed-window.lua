-- Stored: 'F', end of the window (7 bytes), used (6).
local FORMAT, TAG, window_end = '>BI7I6', 70, now - now % period + period
-- Lua has no time zones, so a calendar bucket brings the window edges around the application's time.
for from = #edges - 7, 1, -8 do
  local edge = read('>d', edges, from)
  if now < edge then window_end = edge end
end

function step.ask(raw, op, amount)
  local tag, ends, used
  if raw and #raw == 14 then tag, ends, used = read(FORMAT, raw) end
  if tag ~= TAG then raw, ends = UNUSED, 0 end
  if now >= ends then ends, used = window_end, 0 end
  local remaining = count - used
  if op == ACQUIRE and amount <= remaining or op == CHARGE then
    used = used + amount < MAX_USED and used + amount or MAX_USED
  elseif op <= PEEK then
    return amount <= remaining and 0 or ends - now, raw, remaining, used == 0 and 0 or ends - now
  elseif op == REFUND and step.stamp == ends then
    used = max(0, used - amount)
  end
  return 0, raw, remaining, used == 0 and 0 or ends - now, pack(FORMAT, TAG, ends, used)
end
