-- Stored: 'W', start of the window (7 bytes), its count (6), the count of the one before (6).
local FORMAT, TAG, window_start = '>BI7I6I6', 87, now - now % period

function step.ask(raw, op, amount)
  local tag, starts, current, previous
  if raw and #raw == 20 then tag, starts, current, previous = read(FORMAT, raw) end
  if tag ~= TAG then raw, starts, current, previous = UNUSED, 0, 0, 0 end
  if window_start > starts then starts, current, previous = window_start, 0, window_start == starts + period and current or 0 end
  local until_end, wait = starts + period - now, 0
  local weighted, fraction = mul_div(previous, until_end < period and until_end or period, period)
  local remaining = count - current - weighted - (fraction > 0 and 1 or 0)
  if op <= PEEK and amount > remaining then
    local room = count - current - amount
    wait = until_end - (room >= 0 and mul_div(room, period, previous) or mul_div(count - amount, period, current) - period)
  elseif op == ACQUIRE or op == CHARGE then
    current = current + amount < MAX_USED and current + amount or MAX_USED
  elseif op == REFUND and step.stamp == starts then
    current = max(0, current - amount)
  elseif op == REFUND and step.stamp == starts - period then
    previous = max(0, previous - amount)
  end
  local life = current > 0 and until_end + period or previous > 0 and until_end or 0
  return wait, raw, remaining, life, wait == 0 and op ~= PEEK and pack(FORMAT, TAG, starts, current, previous) or nil
end
