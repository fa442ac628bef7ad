-- What fair-rate.lua and fair-slots.lua have in common. A step's extra number is its member, packed as the id (32 bits),
-- weight (7) and rank (2).
--include entries
local function weight_and_rank(member)
  local rank = member % 4
  return (member % 512 - rank) / 4, rank
end

-- Of the member who is asking.
local member, weight, rank

-- All callers of a rule meet on its shares, so these are unpacked once for a batch, into a table s that changes in place.
local function shares(memory, load, follow, wait_for, change, until_whole, dump)
  local function check(key, whole_remaining)
    local s = unpacked[key]
    -- A step under another limit starts again from the last saved change.
    if not s or s.count ~= count or s.burst ~= burst then
      if s and lives[key] then values[key] = dump(s) end
      s = load(values[key])
      unpacked[key], s.count, s.burst, s.dump = s, count, burst, dump
    end
    -- As in Contention.java. A stored id is one higher, so that zero stands for nobody.
    local id = (member - weight * 4 - rank) / 512 + 1
    if s.last == 0 then
      s.last, s.dirty = id, true
    elseif id ~= s.last and s.contended_until < now + memory / 2 then
      s.last, s.contended_until, s.dirty = id, now + memory, true
    end
    if follow and step.previous and op ~= TOUCH and op <= REFUND then follow(s, step.previous, whole_remaining) end
    return op <= PEEK and wait_for(s, step.amount) or 0
  end

  local function settle(key, is_granted)
    local s = unpacked[key]
    if is_granted then change(s) end
    local life = until_whole(s)
    if is_granted or s.dirty and op == ACQUIRE then lives[key] = life end
    return life
  end

  -- Only damaged shares fail. They are dropped, and the limit's own bucket still keeps the total.
  local function check_afresh(key, whole_remaining)
    values[key], unpacked[key] = false, nil
    return check(key, whole_remaining)
  end

  function step.run(_, allowed, refused, whole_remaining)
    local key, answer_at, life = step.key + shift, replied + 1, nil
    member, replied = step.extra, answer_at
    weight, rank = weight_and_rank(member)
    local is_sound, wait = pcall(check, key, whole_remaining)
    if not is_sound then wait = check_afresh(key, whole_remaining) end
    if wait ~= 0 or step.next then allowed, refused = run_rest(step, wait == 0, allowed, refused) end
    local is_granted = allowed and not refused and op ~= PEEK
    is_sound, life = pcall(settle, key, is_granted)
    if not is_sound then life = check_afresh(key, whole_remaining) and settle(key, is_granted) end
    replies[answer_at] = pack(READING, wait == 0 and NOW or LATER, burst, wait, life, 0)
    return allowed, refused
  end
end
