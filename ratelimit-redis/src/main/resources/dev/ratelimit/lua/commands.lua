-- Runs a batch of commands: one MGET, then one SET for each key that changed.
-- ARGV: the time, the runs of commands, the forms of their steps, and any increments. CommandBatch.java packs them.
--include arithmetic
--include expiry
--include steps
local runs, from, steps_by_form = ARGV[2], 1, {}

while from < #runs do
  -- A run spells out its first command. Each further one has the next keys.
  local step_count, commands, repeats, first, previous
  op, step_count, commands, repeats, from = read('>BHHH', runs, from)
  for _ = 1, step_count do
    local form, key, amount, stamp, extra
    form, key, amount, stamp, extra, from = read('>I4Hddd', runs, from)
    -- Steps of one form share a table, since making one costs more than running a step.
    local step = steps_by_form[form]
    if not step then
      local kind, claim, flags, count, burst, period, max_wait, edges = read('>BHBddddBc0', ARGV[3], form)
      local is_shadow, is_shared = flags % 2 == 1, flags >= 2
      if is_shared then
        -- The size of a regional share depends on the caller, and is replied. loan-book-write.lua has the layout.
        local book = values[extra]
        if book and #book >= 56 then
          count, burst = read('>I8I8', book, now < read('>I8', book, 49) and 33 or 17)
          local asked = read('>I8', patches[extra] or book)
          if op == ACQUIRE and amount > 0 then patches[extra] = pack('>I8', (asked + amount) % MAX_USED) end
        end
        replies[replied + 1], replied = pack('>dd', count, burst), replied + 1
      end
      -- The last fields only size the table, so that it need not grow.
      step = { claim = claim, shadow = is_shadow, max_amount = count == 0 and -1 or burst, run = run_step,
        ask = false, key = 0, amount = 0, stamp = 0, extra = 0 }
      steps_by_form[form] = not is_shared and step
      -- Script.java puts each algorithm's file here, under a test of the kind. A call so pays only for those that it uses.
      --algorithms
    end
    -- run_step calls step.check, which is the algorithm's own step.ask unless no wait could make room for the amount.
    step.key, step.amount, step.stamp, step.extra, step.next, step.check = key, amount, stamp, extra, nil, step.ask
    if op <= PEEK and amount > step.max_amount then
      local ask = step.ask
      step.check = function(raw) return CEILING, select(2, ask(raw, PEEK, 0)) end
    elseif op == CLEAR and not step.is_counter then
      values[key], unpacked[key] = false, nil
    end
    if previous then previous.next, step.previous = step, previous else first = step end
    previous = step
  end
  if repeats > 1 then
    -- As many repeats as have room are charged as one, and their number is replied.
    local step = first
    while step do
      local _, _, remaining = step.ask(values[step.key], PEEK, 0)
      repeats, step = max(0, min(repeats, floor(remaining / step.amount))), step.next
    end
    while previous do previous.amount, previous = previous.amount * max(1, repeats), previous.previous end
    replies[replied + 1], replied = pack('>H', repeats), replied + 1
  end
  local run = first.run
  for keys_before = 0, (commands - 1) * step_count, step_count do
    shift = keys_before
    run(first, true, false)
  end
end

for key, s in next, unpacked do values[key] = lives[key] and s.dump(s) end
local call, keys = redis.call, KEYS
for key = 1, #keys do
  local life = lives[key]
  if life then call('SET', keys[key], values[key], 'EX', expiry_after(life)) end
end
for key, patch in next, patches do call('SETRANGE', keys[key], '0', patch) end
return table.concat(replies)
