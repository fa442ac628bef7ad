-- Stored: 'Q', last id (5 bytes), rivals until (7), at (7), virtual (double), total (double), the weight of each of the
-- three ranks (4 each); then entries of member (6) and finish (double), in order of finish.
local function fair_rate()
  local HEADER, HEADER_SIZE, ENTRY, SIZE, TAG = '>BI5I7I7ddI4I4I4', 48, '>I6d', 14, 81
  local MAX_ENTRIES, MEMORY, REBASE_AT, FACTORS = 500, 600000000, 65536, { [0] = 10000, 100, 1 }
  local KEPT_PER_RANK, BACKLOG_PER_FREE_UNIT, SPARE_PARTS, FEW_UNITS, SAVES_PER_WINDOW = 0.15, 4, 32, 5, 32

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

  local function time_for(units, pace, lasts)
    return (units <= 0 or pace == 0) and 0 or math.ceil(min(lasts, units / pace))
  end

  local function spare_units(burst) return max(burst / SPARE_PARTS, min(FEW_UNITS, 1 + burst / FEW_UNITS)) end

  -- As Supply.ofWindow: what is free, its pace, the part of each reserve that is still needed, and how long it must last.
  local function window_supply(m, window)
    local its, period = window.bucket, m.period
    local free, spare = max(0, its.algorithm.remaining(window, its)), spare_units(m.count)
    local until_more = its.algorithm.wait_for(window, its, min(m.count, free + math.ceil(spare / 4)))
    local until_whole = its.algorithm.until_whole(window, its)
    local margin = period * (spare - spare / 4) / m.count
    local lasts = min(period, (until_more == 0 and period or min(until_more, period)) + margin)
    return free, min(free / lasts, m.count / (until_whole == 0 and period or min(until_whole, period))), lasts / period, lasts
  end

  local function backlog_of(s, member)
    local from = find_entry(s.entries, SIZE, member)
    if not from then return 0 end
    local weight, rank = weight_and_rank(member)
    return (read('>d', s.entries, from + 6) - s.virtual) * (weight * FACTORS[rank])
  end

  local function ahead_of(s, asker, wanted, is_busy)
    local weight, rank = weight_and_rank(asker)
    local ahead = 0
    for from = 1, #s.entries, SIZE do
      local member, finish = read(ENTRY, s.entries, from)
      local its_weight, its_rank = weight_and_rank(member)
      local backlog = (finish - s.virtual) * (its_weight * FACTORS[its_rank])
      if its_rank ~= rank then
        ahead = ahead + backlog / (its_rank < rank and 1 or 2)
      elseif member ~= asker then
        local ratio = its_weight / weight
        ahead = ahead + min(wanted * ratio, backlog * (is_busy and max(1, ratio) or 1))
      end
    end
    return ahead
  end

  local function is_unopposed(s, m) return s.rivals_until <= now and m.max_wait % 4 == 0 end

  return {
    is_share = true,
    load = function(raw)
      if raw and #raw % SIZE == HEADER_SIZE % SIZE and #raw >= HEADER_SIZE and raw:byte() == TAG then
        local _, last, rivals_until, at, virtual, total, first, second, third, from = read(HEADER, raw)
        return { first, second, third, last = last, rivals_until = rivals_until, at = at, virtual = virtual, total = total, entries = raw:sub(from) }
      end
      return { 0, 0, 0, last = 0, rivals_until = 0, at = now, virtual = 0, total = 0, entries = '' }
    end,
    advance = function(s, m) asked_by(s, m.max_wait, MEMORY + m.period) end,
    follow = function(s, m, whole)
      local is_bucket = whole.progress
      if is_bucket then
        s.pace, s.reserve_part, s.lasts = m.count / m.period, 1, CEILING
      else
        s.free, s.pace, s.reserve_part, s.lasts = window_supply(m, whole)
        s.news = s.news or (now - s.at) * SAVES_PER_WINDOW > m.period
      end
      drain(s, max(0, now - s.at) * s.pace)
      s.at = max(s.at, now)
      if is_bucket then
        if not whole.bucket.algorithm.delay and whole.used > s.total + 2 then
          add(s, 4 + m.max_wait % 4, whole.used - s.total)
          s.news = true
        end
        s.free = m.burst - s.total
      end
    end,
    wait_for = function(s, m, cost)
      if cost == 0 or is_unopposed(s, m) then return 0 end
      local weight, rank = weight_and_rank(m.max_wait)
      local kept = m.burst * KEPT_PER_RANK * rank
      local open = s.free - kept * s.reserve_part
      local excess = rank > 0 and min(m.burst - s.free, cost - open) or 0
      local backlog = backlog_of(s, m.max_wait)
      local share, wanted = weight / (s[rank + 1] + (backlog > 0 and 0 or weight)), backlog + cost
      if s.rivals_until > now then
        local needed = max(wanted, BACKLOG_PER_FREE_UNIT * min(wanted, spare_units(m.burst)))
        local over = needed * s.reserve_part - BACKLOG_PER_FREE_UNIT * open
        excess = max(excess, min(backlog, over) / (share + BACKLOG_PER_FREE_UNIT))
      end
      local other_priorities_at_most = s[1] + s[2] + s[3] > s[rank + 1] and s.total or 0
      if excess <= 0 and wanted / share + other_priorities_at_most > m.burst - kept then
        local ahead = ahead_of(s, m.max_wait, wanted, backlog > 0)
        excess = min(rank > 0 and ahead + backlog or backlog / share, ahead + wanted - (m.burst - kept))
      end
      return time_for(excess, s.pace, s.lasts)
    end,
    remaining = function(_, m) return m.burst end,
    until_whole = function(s, m) return max(0, s.rivals_until - now, time_for(s.total, m.count / m.period, CEILING)) end,
    charge = function(s, m, units)
      add(s, m.max_wait, is_unopposed(s, m) and min(units, max(0, m.burst - backlog_of(s, m.max_wait))) or units)
      return 0
    end,
    refund = function(s, m, units) add(s, m.max_wait, -units) end,
    dump = function(s) return pack(HEADER, TAG, s.last, s.rivals_until, s.at, s.virtual, s.total, s[1], s[2], s[3]) .. s.entries end,
  }
end
