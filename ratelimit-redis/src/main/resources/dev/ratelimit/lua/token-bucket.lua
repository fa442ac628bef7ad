-- Stored: 'T', or 'D' when overdrawn; used (6 bytes), progress (6), at (7), busy since (7).
-- Java works out how long a refusal lasts, so the wait here is only 0 or 1.
local FORMAT, PLAIN, OVERDRAWN = '>BI6I6I7I7', 84, 68
local queue = step.queue
step.is_bucket = true

function step.ask(raw, op, amount)
  local tag, used, progress, at, since
  if raw and #raw == 27 then tag, used, progress, at, since = read(FORMAT, raw) end
  if tag ~= PLAIN and tag ~= OVERDRAWN then raw, used, progress, at = UNUSED, 0, 0, now end
  -- Use above the burst is forgiven, unless it is owed.
  if used > burst and tag == PLAIN and not is_shared then used = burst end
  if now > at then
    local gained = (now - at) * count
    if gained >= CEILING then
      local tokens, remainder = mul_div(now - at, count, period)
      used, gained = used - tokens, remainder
    end
    gained, at = gained + progress, now
    progress = gained % period
    used = used - (gained - progress) / period
  end
  if used <= 0 then tag, used, progress, since = PLAIN, 0, 0, 0 end
  local remaining = burst - used
  local fits = amount <= remaining
  if queue then fits, remaining = queue(used, progress, at) end
  if op == ACQUIRE and fits or op == CHARGE then
    if used == 0 then since = at end
    used = used + amount
    tag = used > burst and OVERDRAWN or PLAIN
    if used > MAX_USED then used = MAX_USED end
  elseif op <= PEEK then
    return fits and 0 or 1, raw, remaining
  elseif op == REFUND and step.stamp == since then
    used = max(0, used - amount)
    if used == 0 then progress = 0 end
  end
  local life = count > 0 and at - now + (used * period - progress) / count or 0
  return 0, raw, remaining, life < CEILING and life or CEILING, pack(FORMAT, tag, used, progress, at, since)
end
