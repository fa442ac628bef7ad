-- Stored: 'L', used (6 bytes), then entries of time (7) and units (6), oldest first.
local HEADER, FIRST, ENTRY, SIZE, TAG = '>BI6', 8, '>I7I6', 13, 76

-- Until so many units have lapsed. Gives nil if the log has fewer, which means that it is damaged.
local function time_for(units, log, from)
  local at, held
  while units > 0 do
    if from > #log then return end
    at, held, from = read(ENTRY, log, from)
    units = units - held
  end
  return at and at + period - now or 0
end

function step.ask(raw, op, amount)
  local log = raw and #raw % SIZE == FIRST - 1 and raw:byte() == TAG and raw or pack(HEADER, TAG, 0)
  local used, from, stamp, after = read('>I6', log, 2), FIRST, 0, nil
  while from < #log do
    local at, held = read(ENTRY, log, from)
    if at + period > now then break end
    used, from = used - held, from + SIZE
  end
  local remaining = count - used
  local wait = op > PEEK and 0 or time_for(amount - remaining, log, from)
  if wait == 0 and op ~= PEEK then
    -- A charge or a refund replaces the entries from "cut" to just before "rest" with one, or with none.
    local cut, rest, at, held, change = #log + 1, #log + 1, now, 0, 0
    if op == ACQUIRE or op == CHARGE then
      change = min(amount, MAX_USED - used)
      if from < cut and read('>I7', log, cut - SIZE) >= now then cut, at, held = cut - SIZE, read(ENTRY, log, cut - SIZE) end
      stamp = change > 0 and at or 0
    elseif op == REFUND then
      while from < rest and read('>I7', log, rest - SIZE) > step.stamp do cut, rest = cut - SIZE, rest - SIZE end
      if from < cut and read('>I7', log, cut - SIZE) == step.stamp then
        cut, at, held = cut - SIZE, read(ENTRY, log, cut - SIZE)
      end
      change = -min(amount, held)
    end
    used, held = used + change, held + change
    after = pack(HEADER, TAG, used) .. log:sub(from, cut - 1) .. (held > 0 and pack(ENTRY, at, held) or '') .. log:sub(rest)
    log, from = after, FIRST
  end
  local next_wait = wait ~= 0 and wait or (used <= 0 or count == 0) and 0 or time_for(max(1, used - count + 1), log, from)
  if not (wait and next_wait) then return step.ask(false, op, amount) end
  local life = from < #log and read('>I7', log, #log - SIZE + 1) + period - now or 0
  return wait, pack(READING, wait == 0 and NOW or LATER, count - used, next_wait, life, stamp), remaining, life, after
end
