-- Runs the steps of one command atomically. It is the twin of Interpreter.java, which explains the rules.
--
-- An algorithm's file is run once for each form of step that uses it. It sees that step, the time as now, and the
-- bucket's count, burst, period and max_wait. It defines
--   step.ask(raw, op, amount) -> wait, answer, remaining, life, after
-- This changes nothing. It is given the stored value or false, and says what the operation would do:
--   wait       0 unless an ACQUIRE or a PEEK finds no room
--   answer     a READING, or the stored value itself if Replies.java can work the reading out from that
--   remaining  the units that were left before the operation
--   life       how long the state must be kept
--   after      the value to store, or nil for a PEEK or a refusal
-- An algorithm that depends on the other steps of its command defines step.run, in place of run_step.
-- One whose units come back one by one sets step.is_bucket, which fair shares read.
-- Lua's numbers are exact only up to 2^53, so use arithmetic.lua for products, and keep to its CEILING and MAX_USED.
-- A stored value begins with a letter of its own. B, D, F, L, P, Q, S, T and W are taken.

-- In the order of Command.Op, so "op <= PEEK" means an operation that asks for room.
local ACQUIRE, PEEK, TOUCH, CHARGE, REFUND, RENEW, CLEAR = 0, 1, 2, 3, 4, 5, 6
-- NOW or LATER, the units left, the wait (if it fits, for one more unit), the life and the stamp.
local READING, NOW, LATER = '>Bdddd', 0, 1
-- UNUSED is the answer if nothing is stored. UNCHANGED goes before the answer of a step that was not charged.
-- OTHER_COUNTER ends a command that is void, because it met a counter with other terms than it expected.
local UNUSED, UNCHANGED, OTHER_COUNTER = '\2', '\3', '\4'

-- By the number of the key. A value is written if it has a life. A patch is written over a key's start, and keeps its expiry.
-- An algorithm may keep a value unpacked until the batch ends, as a table with a function dump.
local values, lives, patches, unpacked = redis.call('MGET', unpack(KEYS)), {}, {}, {}
local replies, replied = { pack('>d', now), false }, 1
-- The operation of the present command. The commands of a run share their steps, so a step's key is KEYS[step.key + shift].
local op, shift

-- Runs the steps after this one. Gives whether the command is allowed (nil if it is void), and whether the step's claim
-- is refused. The next step of the claim is told what this one had left.
local function run_rest(step, fits, allowed, refused, remaining)
  if not fits then allowed, refused = allowed and step.shadow, true end
  local following = step.next
  if not following then return allowed, refused end
  if following.claim == step.claim then return following.run(following, allowed, refused, remaining) end
  return following.run(following, allowed, false), refused
end

-- Steps are checked on the way down, and changed on the way back, when the fate of the whole command is known.
local function run_step(step, allowed, refused)
  local key, at = step.key + shift, replied + 1
  local wait, answer, remaining, life, after = step.check(values[key], op, step.amount)
  replies[at], replied = answer, at
  if wait ~= 0 or step.next then allowed, refused = run_rest(step, wait == 0, allowed, refused, remaining) end
  if after and allowed and not refused then
    values[key], lives[key] = after, life
  else
    if after then wait, answer = step.ask(values[key], PEEK, step.amount) end
    replies[at] = UNCHANGED .. answer
  end
  return allowed, refused
end
