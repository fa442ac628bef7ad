-- Runs a batch of commands, each atomically: one MGET, then one SET for each key that changed. It is the twin of
-- Interpreter.java, which explains the method.
--   ARGV: the time, the commands, the buckets that they refer to, and any increments. CommandBatch packs them.
--   Here and in the algorithms' files, s is a caller's state (Java's Usage) and m is the limit that it is read under
-- (Java's Bucket).
local ACQUIRE, PEEK, TOUCH, CHARGE, REFUND, RENEW, CLEAR = 0, 1, 2, 3, 4, 5, 6
local NOW, LATER, NEVER = 0, 1, 2
-- Each stands in place of all the readings of a command.
local FAILED, OTHER_COUNTER = '\3', '\4'
local STEP, STEP_SIZE, READING = '<HHHHBdd', 25, '<Bddddddd'
-- In the order of Bucket.Kind. A record has a script of its own.
local KINDS = { token_bucket, fixed_window, sliding_window, sliding_log, leaky_bucket, slots, ban, fair_rate, fair_slots, in_flight, counter, false }

local commands, stored = ARGV[2], redis.call('MGET', unpack(KEYS))
local buckets, states, changed, lives, demands, replies, reply_count = {}, {}, {}, {}, {}, {}, 0

do
  local packed, from, built = ARGV[3], 1, {}
  while from < #packed do
    local kind, calendar, count, burst, period, max_wait
    kind, calendar, count, burst, period, max_wait, from = read('<BBdddd', packed, from)
    built[kind] = built[kind] or KINDS[kind]()
    local m = { algorithm = built[kind], count = count, burst = burst, period = period, max_wait = max_wait }
    if calendar == 1 then
      m.edges = { read('<ddd', packed, from) }
      from = table.remove(m.edges)
    end
    buckets[#buckets + 1] = m
  end
end

-- The bucket at this region's present share for one caller. loan-book-write.lua has the layout.
local function with_share(m, loan_book, demand)
  local shared = { shared = true }
  for name, value in pairs(m) do shared[name] = value end
  local raw = stored[loan_book]
  if raw and #raw >= 56 then
    local asked, _, own_count, own_burst, count, burst, loans_end = read('>I8I8I8I8I8I8I8', raw)
    if now >= loans_end then count, burst = own_count, own_burst end
    shared.count, shared.burst = count, burst
    if demand > 0 then demands[loan_book] = ((demands[loan_book] or asked) + demand) % MAX_USED end
  end
  return shared
end

-- A step under another limit starts again from the last saved change. Otherwise a refusal under a smaller burst would
-- forgive the use above that burst.
local function state_of(key, m)
  local s = states[key]
  if not s or s.bucket.count ~= m.count or s.bucket.burst ~= m.burst then
    s = m.algorithm.load(changed[key] and m.algorithm.dump(changed[key]) or stored[key])
    states[key] = s
  end
  if s.bucket ~= m then
    m.algorithm.advance(s, m)
    s.bucket = m
  end
  return s
end

-- A counter is changed as its bytes. Its step has the offset of its increment as its stamp.
local increments, added = ARGV[4], {}
local function reply_of_counter(key, after, head, fits, reserved)
  if after then stored[key], added[key] = after, true end
  replies[reply_count + 1], replies[reply_count + 2] = pack('<Bdd', fits and NOW or LATER, now, reserved), after and head or stored[key]:sub(1, COUNTER_HEAD)
  reply_count = reply_count + 2
end

local function reply_of_command(text)
  reply_count = reply_count + 1
  replies[reply_count] = text
end

local function forget(key) states[key], changed[key], stored[key] = nil, nil, false end

local function check(s, m, amount)
  if (m.count == 0 or amount > m.burst) and not m.algorithm.is_share then return NEVER, 0 end
  local wait = m.algorithm.wait_for(s, m, amount)
  return wait == 0 and NOW or LATER, wait
end

local function charge(s, m, amount, slot)
  local algorithm = m.algorithm
  local delay = algorithm.delay and algorithm.delay(s, m) or 0
  return algorithm.charge(s, m, amount, slot), delay
end

local function reply(s, m, changed_key, fit, wait, stamp, delay)
  local algorithm, burst = m.algorithm, m.burst
  local remaining, until_whole = algorithm.remaining(s, m), algorithm.until_whole(s, m)
  if fit == NOW then
    local one_more = remaining > 0 and remaining + 1 or 1
    wait = one_more > burst and 0 or algorithm.wait_for(s, m, one_more)
  end
  if changed_key then changed[changed_key], lives[changed_key] = s, until_whole end
  reply_count = reply_count + 1
  replies[reply_count] = pack(READING, fit, m.count, burst, remaining, wait, now + until_whole, delay, stamp)
end

-- Whether the claim's rates would still have room if every request in flight were charged. A rate that is spent already
-- is skipped, since it refuses by itself.
local function leaves_room(running, claim, steps)
  for _, step in ipairs(steps) do
    if step[4] == claim and step[7] == NOW and running >= step[2].algorithm.remaining(step[1], step[2]) then return false end
  end
  return true
end

-- Works out what each increment of a command would do, by its step. Gives nil if any of them is meant for another
-- counter.
local function try_increments(from, step_count)
  local tried = {}
  for i = 1, step_count do
    local key, bucket, _, _, _, amount, offset = read(STEP, commands, from + (i - 1) * STEP_SIZE)
    local algorithm = buckets[bucket].algorithm
    if algorithm.is_counter then
      tried[i] = { algorithm.plus(stored[key], increments, offset, amount) }
      if not tried[i][1] then return end
    end
  end
  return tried
end

local function acquire(from, step_count)
  local tried = increments and try_increments(from, step_count)
  if increments and not tried then return reply_of_command(OTHER_COUNTER) end
  local steps, refused_claims, allowed, in_flight_claim, reserving_claims = {}, {}, true, nil, nil
  for i = 1, step_count do
    local key, bucket, loan_book, claim, shadow, amount, slot
    key, bucket, loan_book, claim, shadow, amount, slot, from = read(STEP, commands, from)
    local m = loan_book == 0 and buckets[bucket] or with_share(buckets[bucket], loan_book, amount)
    local fit
    if m.algorithm.is_counter then
      fit = tried[i][3] and NOW or LATER
      steps[i] = { false, m, key }
    else
      local s, wait = state_of(key, m), 0
      if m.algorithm.follow then m.algorithm.follow(s, m, steps[i - 1][1]) end
      local starts_ban = m.algorithm.is_ban and amount > 0 and refused_claims[claim] and claim ~= in_flight_claim
        and m.algorithm.until_whole(s, m) == 0
      if starts_ban then charge(s, m, 1, 0) end
      fit, wait = check(s, m, amount)
      if m.algorithm.is_in_flight then
        local running = m.count - m.algorithm.remaining(s, m)
        in_flight_claim = running > 0 and claim
        if amount > 0 then
          reserving_claims = reserving_claims or {}
          reserving_claims[claim] = true
          if not leaves_room(running, claim, steps) then fit, wait = LATER, m.algorithm.retry end
        end
      end
      if fit ~= NOW and m.algorithm.note_refusal then m.algorithm.note_refusal(s, m) end
      steps[i] = { s, m, key, claim, amount, slot, fit, wait, starts_ban or false }
    end
    if fit ~= NOW then
      refused_claims[claim] = true
      allowed = allowed and shadow == 1
    end
  end
  for i = 1, step_count do
    local s, m, key, claim, amount, slot, fit, wait, starts_ban = unpack(steps[i])
    local only_checked = m.algorithm.is_ban or (reserving_claims and reserving_claims[claim] and not m.algorithm.is_in_flight)
    if not s then
      -- What a shadow rule would have refused is served, so a counter takes it.
      local after, head, fits, reserved_before, reserved = unpack(tried[i])
      reply_of_counter(key, allowed and after, head, fits, allowed and reserved or reserved_before)
    elseif allowed and not refused_claims[claim] and not only_checked then
      reply(s, m, key, fit, wait, charge(s, m, amount, slot))
    else
      reply(s, m, (starts_ban or s.dirty) and key, fit, wait, starts_ban and 1 or 0, 0)
    end
  end
end

local function apply(op, from)
  local key, bucket, loan_book, _, shadow, amount, stamp = read(STEP, commands, from)
  local m = loan_book == 0 and buckets[bucket] or with_share(buckets[bucket], loan_book, op == ACQUIRE and amount or 0)
  if m.algorithm.is_counter then
    local after, head, fits, reserved_before, reserved = m.algorithm.plus(stored[key], increments, stamp, amount)
    if not after then return reply_of_command(OTHER_COUNTER) end
    fits = fits or op ~= ACQUIRE
    if fits or shadow == 1 then return reply_of_counter(key, after, head, fits, reserved) end
    return reply_of_counter(key, false, head, false, reserved_before)
  end
  if op == CLEAR then forget(key) end
  local s = state_of(key, m)
  if op <= PEEK then
    local fit, wait = check(s, m, amount)
    if op == PEEK or fit ~= NOW then return reply(s, m, false, fit, wait, 0, 0) end
  end
  if op == ACQUIRE or op == CHARGE then return reply(s, m, key, NOW, 0, charge(s, m, amount, stamp)) end
  if op == REFUND then m.algorithm.refund(s, m, amount, stamp) end
  if op == RENEW then m.algorithm.renew(s, m, stamp) end
  return reply(s, m, key, NOW, 0, 0, 0)
end

-- The shares of a limit are the step after it, and see it as it was before the command.
local function follow(from)
  local key, bucket = read(STEP, commands, from)
  local m = buckets[bucket]
  if not m.algorithm.follow then return end
  local whole_key, whole_bucket = read(STEP, commands, from - STEP_SIZE)
  m.algorithm.follow(state_of(key, m), m, state_of(whole_key, buckets[whole_bucket]))
end

local function run(op, from, step_count)
  -- A lone step has nothing to be atomic with, so it skips the tables that acquire needs.
  if op == ACQUIRE and step_count > 1 then return acquire(from, step_count) end
  if op == CHARGE or op == REFUND then
    for i = 1, step_count - 1 do follow(from + i * STEP_SIZE) end
  end
  for i = 0, step_count - 1 do apply(op, from + i * STEP_SIZE) end
end

local from, size = 1, #commands
while from < size do
  local op, step_count, first = read('<BH', commands, from)
  local replied = reply_count
  if not pcall(run, op, first, step_count) then
    -- Only damaged state gets here. It is dropped, and only this command fails.
    for i = 1, step_count do
      local key, bucket = read(STEP, commands, first + (i - 1) * STEP_SIZE)
      -- A counter is never dropped. Its writer corrects whatever this command has added.
      if not buckets[bucket].algorithm.is_counter then
        forget(key)
        changed[key], lives[key] = state_of(key, buckets[bucket]), 0
      end
    end
    for i = replied + 1, reply_count do replies[i] = nil end
    reply_count = replied
    reply_of_command(FAILED)
  end
  from = first + step_count * STEP_SIZE
end

local call = redis.call
for key, s in pairs(changed) do call('SET', KEYS[key], s.bucket.algorithm.dump(s), 'EX', expiry_after(lives[key])) end
-- This keeps the key's expiry.
for key in pairs(added) do call('SETRANGE', KEYS[key], '0', stored[key]) end
for loan_book, asked in pairs(demands) do call('SETRANGE', KEYS[loan_book], '0', pack('>I8', asked)) end
return table.concat(replies)
