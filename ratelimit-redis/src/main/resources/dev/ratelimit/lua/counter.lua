-- Adds to a bounded counter, as BoundedCounter.java does. A step's extra number is the offset of its increment in ARGV[4].
--include counter-format
local ANY, FENCED, LIFE = 0, -1, 20000000
local INCREMENT, HEAD, ENTRY = '>dddddd', '>Bi8i8i8i8i8c88', '>i8i8i8i8i8'
step.is_counter = true

-- Returning nothing makes the command void: the increment is not for this counter as it is now.
function step.run(_, allowed, refused)
  local key, answer_at = step.key + shift, replied + 1
  replies[answer_at], replied = OTHER_COUNTER, answer_at
  local raw = values[key]
  if not is_counter(raw) then return end
  local fingerprint, generation, writer, run, used, reserved = read(INCREMENT, ARGV[4], step.extra)
  local version, runs_until, own_fingerprint, own_generation, ceiling, total, note = read(HEAD, raw)
  if now >= runs_until or (fingerprint ~= own_fingerprint and fingerprint ~= ANY) or (generation ~= own_generation and generation ~= ANY) then
    return
  end
  local size, live, own_used, own_reserved = #raw, 0, 0, 0
  local at = size + 1
  for from = COUNTER_HEAD + 1, size, COUNTER_ENTRY do
    local its_writer, its_run, its_used, its_reserved, its_until = read(ENTRY, raw, from)
    if its_writer == writer then
      if its_run == FENCED then return end
      at = from
      if its_run == run then own_used, own_reserved = its_used, its_reserved end
    elseif its_reserved > 0 and now < its_until then
      live = live + its_reserved
    end
  end
  if at > COUNTER_MAX then return end
  own_reserved = own_reserved + reserved
  if own_reserved > 0 then live = live + own_reserved end
  local head = pack(HEAD, version, runs_until, own_fingerprint, own_generation, ceiling, total + used, note)
  local entries = pack(ENTRY, writer, run, own_used + used, own_reserved, now + LIFE)
  if at > COUNTER_HEAD + 1 then entries = raw:sub(COUNTER_HEAD + 1, at - 1) .. entries end
  if at + COUNTER_ENTRY <= size then entries = entries .. raw:sub(at + COUNTER_ENTRY) end
  local fits = op ~= ACQUIRE or total + live - reserved + (step.amount > 1 and step.amount or 1) <= ceiling
  allowed, refused = run_rest(step, fits, allowed, refused, true)
  -- What a shadow rule would have refused is served, so a counter takes it.
  if allowed then
    values[key] = head .. entries
    patches[key] = values[key]
  else
    head, live = raw:sub(1, COUNTER_HEAD), live - reserved
  end
  replies[answer_at] = pack('>Bdc0', fits and NOW or LATER, live, head)
  return allowed, refused
end
