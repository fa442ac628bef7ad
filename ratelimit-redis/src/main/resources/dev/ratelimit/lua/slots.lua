-- Stored: 'S', then entries of id (6 bytes) and expiry (7), soonest first.
--include entries
local ENTRY, SIZE, TAG, LIFE, RETRY = '>I6I7', 13, 83, 15000000, 1000000

function step.ask(raw, op, amount)
  local held, from, stamp, oldest = raw and #raw > 1 and #raw % SIZE == 1 and raw:byte() == TAG and raw or 'S', 2, 0, nil
  while from < #held and not oldest do
    local id, expiry = read(ENTRY, held, from)
    if expiry > now then oldest = id else from = from + SIZE end
  end
  if from > 2 then held = 'S' .. held:sub(from) end
  local remaining = count - (#held - 1) / SIZE
  local fits = op > PEEK or amount <= remaining
  -- The oldest slot is the likeliest to be freed.
  from = (op == REFUND or op == RENEW) and (step.stamp == oldest and 2 or find_entry(held, 2, SIZE, pack('>I6', step.stamp)))
  if from then held = held:sub(1, from - 1) .. held:sub(from + SIZE) end
  local life = #held > 1 and read('>I7', held, #held - 6) - now or 0
  if op == ACQUIRE and fits or op == CHARGE or op == RENEW then
    life, stamp = life > LIFE and life or LIFE, op == RENEW and 0 or step.stamp
    held = held .. pack(ENTRY, step.stamp, now + life)
  end
  local next_wait = fits and (#held == 1 or count == 0) and 0 or RETRY
  local answer = pack(READING, fits and NOW or LATER, count - (#held - 1) / SIZE, next_wait, life, stamp)
  return fits and 0 or RETRY, answer, remaining, life, fits and op ~= PEEK and held or nil
end
