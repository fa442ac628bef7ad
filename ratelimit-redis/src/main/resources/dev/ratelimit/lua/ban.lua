-- Stored: 'B', end of the ban (7 bytes).
local TAG, NOT_BANNED = 66, UNCHANGED .. UNUSED

-- It starts when a step before it has refused the claim, unless that claim has requests in flight.
function step.run(_, allowed, refused, may_start)
  local key = step.key + shift
  local raw = values[key]
  local ends = raw and op ~= REFUND and #raw == 8 and raw:byte() == TAG and read('>I7', raw, 2) or 0
  local starts = op == CHARGE or refused and may_start and op == ACQUIRE and ends <= now and step.amount > 0
  if starts then ends = max(ends, now + period) end
  local life = ends > now and ends - now or 0
  local fits = life == 0 or op > PEEK
  replied = replied + 1
  replies[replied] = life == 0 and NOT_BANNED or pack(READING, fits and NOW or LATER, 0, life, life, starts and 1 or 0)
  if not fits or step.next then allowed, refused = run_rest(step, fits, allowed, refused) end
  if (starts or op > PEEK) and allowed ~= nil then values[key], lives[key] = pack('>BI7', TAG, ends), life end
  return allowed, refused
end
