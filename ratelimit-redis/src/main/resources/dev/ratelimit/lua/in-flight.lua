-- A caller's requests in flight, as in InFlightBucket.java. Each is stored as a slot.
--include slots
local ask_slots = step.ask

-- Whether the claim's rates would still have room if every request in flight were charged. A rate that is spent
-- already is skipped, since it refuses by itself.
local function leaves_room(running, rate)
  if not rate or rate.claim ~= claim then return true end
  if not rate.ask then return leaves_room(running, rate.previous) end
  local wait, _, remaining = rate.check(values[rate.key + shift], PEEK, rate.amount)
  return (wait ~= 0 or running < remaining) and leaves_room(running, rate.previous)
end

-- In place of the units left, it tells the ban after it whether that may start.
function step.ask(raw, op, amount)
  local wait, answer, remaining, life, after = ask_slots(raw, op, amount)
  if op == ACQUIRE and amount > 0 and not leaves_room(count - remaining, step.previous) then
    wait, answer, after = RETRY, pack(READING, LATER, remaining, RETRY, select(4, ask_slots(raw, PEEK, 0)), 0), nil
  end
  return wait, answer, remaining == count, life, after
end

-- A reservation stands in for the charge, so the rates before it are left as if the claim were refused.
function step.run(_, allowed, refused)
  allowed, refused = run_step(step, allowed, refused)
  return allowed, refused or op == ACQUIRE and step.amount > 0
end
