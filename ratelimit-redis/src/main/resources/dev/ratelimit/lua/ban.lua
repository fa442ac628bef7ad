-- Stored: 'B', end of the ban (7 bytes).
local TAG, NOT_BANNED = 66, UNCHANGED .. UNUSED

function step.run(_, allowed, refused, may_start)
  local key = step.key + shift
  local raw = values[key]
  local ends = raw and op ~= REFUND and #raw == 8 and raw:byte() == TAG and read('>I7', raw, 2) or 0
  local starts = op == CHARGE or refused and may_start and op == ACQUIRE and ends <= now and step.amount > 0
  if starts then ends = max(ends, now + period) end
  local fits = ends <= now or op > PEEK
  replied = replied + 1
  replies[replied] = ends <= now and NOT_BANNED or pack(READING, fits and NOW or LATER, 0, ends - now, ends - now, starts and 1 or 0)
  if not fits or step.next then allowed, refused = run_rest(step, fits, allowed, refused) end
  if (starts or op > PEEK) and allowed ~= nil then values[key], lives[key] = pack('>BI7', TAG, ends), max(0, ends - now) end
  return allowed, refused
end
