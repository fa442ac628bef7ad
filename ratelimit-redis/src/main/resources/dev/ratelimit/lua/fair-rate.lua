-- Stored: 'Q', last id (5 bytes), rivals until (7), at (7), virtual (double), total (double), the weight of each of the
-- three ranks (4 each); then entries of member (6) and finish (double), in order of finish.
local function fair_rate()
  local HEADER, HEADER_SIZE, ENTRY, SIZE, TAG = '>BI5I7I7ddI4I4I4', 48, '>I6d', 14, 81
  local MAX_ENTRIES, MEMORY, REBASE_AT, FACTORS = 500, 600000000, 65536, { [0] = 10000, 100, 1 }

  -- Takes the entry's weight out of the sums, and gives its backlog and its finish.
  local function forget(s, from)
    local member, finish = read(ENTRY, s.entries, from)
    local weight, rank = weight_and_rank(member)
    s[rank + 1] = s[rank + 1] - weight
    return (finish - s.virtual) * (weight * FACTORS[rank]), finish
  end

  local function drain(s, units)
    local from, size = 1, #s.entries
    s.total = max(0, s.total - units)
    while units > 0 and from < size do
      local weight = s[1] * 10000 + s[2] * 100 + s[3]
      local _, finish = read(ENTRY, s.entries, from)
      local until_first = (finish - s.virtual) * weight
      if until_first > units then
        s.virtual = s.virtual + units / weight
        break
      end
      forget(s, from)
      units, s.virtual, from = units - until_first, finish, from + SIZE
    end
    if from > 1 then s.entries = s.entries:sub(from) end
    if s.entries == '' then
      s.virtual, s.total = 0, 0
    elseif s.virtual > REBASE_AT then
      local moved = {}
      for at = 1, #s.entries, SIZE do
        local member, finish = read(ENTRY, s.entries, at)
        moved[#moved + 1] = pack(ENTRY, member, finish - s.virtual)
      end
      s.entries, s.virtual = table.concat(moved), 0
    end
  end

  local function add(s, member, units)
    local entries, before = s.entries, 0
    local from = find_entry(entries, SIZE, member)
    if from then
      before = forget(s, from)
      entries = entries:sub(1, from - 1) .. entries:sub(from + SIZE)
    end
    local backlog = max(0, before + units)
    s.total = max(0, s.total + backlog - before)
    if backlog > 0 then
      local weight, rank = weight_and_rank(member)
      local finish, low, high = s.virtual + backlog / (weight * FACTORS[rank]), 0, #entries / SIZE
      -- Most go last, so that place is tried first.
      local middle = high - 1
      while low < high do
        if read('>d', entries, middle * SIZE + 7) > finish then high = middle else low = middle + 1 end
        middle = (low + high - (low + high) % 2) / 2
      end
      local entry = pack(ENTRY, member, finish)
      entries = low * SIZE == #entries and entries .. entry or entries:sub(1, low * SIZE) .. entry .. entries:sub(low * SIZE + 1)
      s[rank + 1] = s[rank + 1] + weight
    end
    s.entries = entries
    if #entries > MAX_ENTRIES * SIZE then
      s.total = max(0, s.total - forget(s, 1))
      s.entries = entries:sub(SIZE + 1)
    end
  end

  local function time_for(m, units)
    return m.count == 0 and 0 or min(CEILING, math.ceil(units / (m.count / m.period)))
  end

  return {
    is_share = true,
    load = function(raw)
      if raw and #raw % SIZE == HEADER_SIZE % SIZE and #raw >= HEADER_SIZE and raw:byte() == TAG then
        local _, last, rivals_until, at, virtual, total, first, second, third, from = read(HEADER, raw)
        return { first, second, third, last = last, rivals_until = rivals_until, at = at, virtual = virtual, total = total, entries = raw:sub(from) }
      end
      return { 0, 0, 0, last = 0, rivals_until = 0, at = now, virtual = 0, total = 0, entries = '' }
    end,
    advance = function(s, m)
      local at = max(s.at, now)
      drain(s, (at - s.at) * (m.count / m.period))
      s.at = at
      asked_by(s, m.max_wait, MEMORY + m.period)
    end,
    follow = function(s, m, whole)
      if whole.progress and not whole.bucket.algorithm.delay and whole.used > s.total + 2 then
        add(s, 4 + m.max_wait % 4, whole.used - s.total)
        s.news = true
      end
    end,
    wait_for = function(s, m, cost)
      local weight, rank = weight_and_rank(m.max_wait)
      local ceiling = m.burst * (1 - 0.15 * rank)
      local excess = rank > 0 and min(s.total, s.total + cost - ceiling) or 0
      local from = s.rivals_until > now and find_entry(s.entries, SIZE, m.max_wait)
      if from then
        local backlog = (read('>d', s.entries, from + 6) - s.virtual) * (weight * FACTORS[rank])
        local share = weight / s[rank + 1]
        local by_share = 0.8 * ceiling * share
        local allowed = min(by_share, 4 * (ceiling - s.total))
        excess = max(excess, min(backlog, backlog + cost - allowed) / (share + (allowed < by_share and 4 or 0)))
      end
      return (excess <= 0 or cost == 0) and 0 or time_for(m, excess)
    end,
    remaining = function(_, m) return m.burst end,
    until_whole = function(s, m) return max(s.rivals_until - now, time_for(m, s.total)) end,
    charge = function(s, m, units)
      local may_owe = s.rivals_until > now or m.max_wait % 4 > 0
      add(s, m.max_wait, may_owe and units or max(0, min(units, m.burst - s.total)))
      return 0
    end,
    refund = function(s, m, units) add(s, m.max_wait, -units) end,
    dump = function(s) return pack(HEADER, TAG, s.last, s.rivals_until, s.at, s.virtual, s.total, s[1], s[2], s[3]) .. s.entries end,
  }
end
