-- Stored: 'Q', last id (5 bytes), contended until (7), at (7), virtual (double), total (double), the weight of each of the
-- three ranks (4 each); then entries of member (6) and finish (double), in order of finish; then the large requests,
-- in the same form. LargeRequests.java says how they are packed.
local function fair_rate()
  local HEADER, HEADER_SIZE, ENTRY, SIZE, TAG = '>BI5I7I7ddI4I4I4', 48, '>I6d', 14, 81
  local MAX_ENTRIES, MEMORY, REBASE_AT, FACTORS = 500, 600000000, 65536, { [0] = 10000, 100, 1 }
  local KEPT_PER_RANK, BACKLOG_PER_FREE_UNIT, SPARE_PARTS, FEW_UNITS, SAVES_PER_WINDOW = 0.15, 4, 32, 5, 32
  local MAX_LARGE, PARTS, MINUTE, RANKS, NO_LARGE = 8, 65536, 60000000, 3, {}
  local MOST_ROOM_IN_BUCKET, MOST_ROOM_IN_WINDOW, ROOM_IN_WINDOW_FOR_ANYONE = 0.8, 0.5, 0.1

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

  -- As SpareCapacity.ofWindow: what is free, its pace, the part of each reserve that is still needed, and how long it must last.
  local function window_capacity(m, window, kept)
    local its, period = window.bucket, m.period
    local free, spare = max(0, its.algorithm.remaining(window, its)), spare_units(m.count)
    local until_more = its.algorithm.wait_for(window, its, min(m.count, free + math.ceil(spare / 4)))
    local until_whole = its.algorithm.until_whole(window, its)
    local margin = period * (spare - spare / 4) / m.count
    local lasts = min(period, (until_more == 0 and period or min(until_more, period)) + margin)
    return free, min(max(0, free - kept) / lasts, m.count / (until_whole == 0 and period or min(until_whole, period))), lasts / period, lasts
  end

  local function backlog_of(s, member)
    local from = find_entry(s.entries, SIZE, member)
    if not from then return 0 end
    local weight, rank = weight_and_rank(member)
    return (read('>d', s.entries, from + 6) - s.virtual) * (weight * FACTORS[rank])
  end

  local function ahead_of(s, requester, wanted, is_busy)
    local weight, rank = weight_and_rank(requester)
    local ahead = 0
    for from = 1, #s.entries, SIZE do
      local member, finish = read(ENTRY, s.entries, from)
      local its_weight, its_rank = weight_and_rank(member)
      local backlog = (finish - s.virtual) * (its_weight * FACTORS[its_rank])
      if its_rank ~= rank then
        ahead = ahead + backlog / (its_rank < rank and 1 or 2)
      elseif member ~= requester then
        local ratio = its_weight / weight
        ahead = ahead + min(wanted * ratio, backlog * (is_busy and max(1, ratio) or 1))
      end
    end
    return ahead
  end

  -- Moves the large requests that have not lapsed from the end of the entries to a list, the largest last.
  local function read_large(s)
    local last = #s.entries - SIZE + 1
    while last > 0 and read('>I6', s.entries, last) % 512 < 4 do
      local member, packed = read(ENTRY, s.entries, last)
      packed = math.floor(packed)
      local parts = packed % (2 * PARTS)
      local rest = (packed - parts) / (2 * PARTS)
      local weight = rest % 128
      local minute = (rest - weight) / 128
      if minute * MINUTE > now then
        if s.large == NO_LARGE then s.large = {} end
        table.insert(s.large, 1, { member = member + weight * 4, parts = parts, minute = minute })
      end
      s.entries, last = s.entries:sub(1, last - 1), last - SIZE
    end
    return s
  end

  local function packed_large(s)
    local packed = ''
    for _, entry in ipairs(s.large) do
      local weight = weight_and_rank(entry.member)
      packed = packed .. pack(ENTRY, entry.member - weight * 4, (entry.minute * 128 + weight) * 2 * PARTS + entry.parts)
    end
    return packed
  end

  local function large_of(s, member)
    for _, entry in ipairs(s.large) do
      if entry.member == member then return entry end
    end
  end

  local function room_for(s, m, entry) return max(0, entry.parts * m.burst / PARTS - backlog_of(s, entry.member)) end

  local function room_kept(s, m, rank)
    local room = 0
    for _, entry in ipairs(s.large) do
      if entry.member % 4 <= rank then room = room + room_for(s, m, entry) end
    end
    return min(room, m.burst * (s.is_window and MOST_ROOM_IN_WINDOW or MOST_ROOM_IN_BUCKET))
  end

  local function room_to_leave(s, m, cost, backlog)
    if #s.large == 0 then return 0 end
    local own, room = large_of(s, m.max_wait), room_kept(s, m, m.max_wait % 4)
    for _, entry in ipairs(s.large) do
      if entry == own or (own and backlog == 0 and entry.member % 4 == m.max_wait % 4 and entry.parts <= own.parts) then
        room = room - room_for(s, m, entry)
      end
    end
    return max(0, min(room, m.burst - cost))
  end

  local function open_beside(s, m, room) return s.free - max(room, m.burst * KEPT_PER_RANK * (m.max_wait % 4) * s.reserve_part) end

  local function share_of(s, m, backlog)
    local weight, rank = weight_and_rank(m.max_wait)
    return weight / (s[rank + 1] + (backlog > 0 and 0 or weight))
  end

  local function note_large(s, m, cost)
    local backlog, own = backlog_of(s, m.max_wait), large_of(s, m.max_wait)
    if s.is_window and cost > m.burst * max(ROOM_IN_WINDOW_FOR_ANYONE, share_of(s, m, backlog)) then return end
    local parts, lasts_until = math.ceil(cost / m.burst * PARTS), now + MEMORY + m.period
    local minute = (lasts_until - lasts_until % MINUTE) / MINUTE + 1
    if own then
      if 2 * parts < own.parts or (parts <= own.parts and minute == own.minute) then return end
      parts = max(parts, own.parts)
    elseif backlog >= cost or cost <= open_beside(s, m, room_to_leave(s, m, cost, backlog)) then
      return
    end
    local large, smaller = {}, 0
    for _, entry in ipairs(s.large) do
      if entry ~= own then
        large[#large + 1] = entry
        smaller = smaller + (entry.parts < parts and 1 or 0)
      end
    end
    if #large == MAX_LARGE and smaller == 0 then return end
    table.insert(large, smaller + 1, { member = m.max_wait, parts = parts, minute = minute })
    if #large > MAX_LARGE then table.remove(large, 1) end
    s.large, s.dirty = large, true
  end

  local function is_unopposed(s, m) return s.contended_until <= now and m.max_wait % 4 == 0 end

  return {
    is_share = true,
    load = function(raw)
      if raw and #raw % SIZE == HEADER_SIZE % SIZE and #raw >= HEADER_SIZE and raw:byte() == TAG then
        local _, last, contended_until, at, virtual, total, first, second, third, from = read(HEADER, raw)
        return read_large({ first, second, third, last = last, contended_until = contended_until, at = at, virtual = virtual, total = total,
          entries = raw:sub(from), large = NO_LARGE })
      end
      return { 0, 0, 0, last = 0, contended_until = 0, at = now, virtual = 0, total = 0, entries = '', large = NO_LARGE }
    end,
    advance = function(s, m) asked_by(s, m.max_wait, MEMORY + m.period) end,
    follow = function(s, m, whole)
      local is_bucket = whole.progress
      s.is_window, s.is_queue = not is_bucket, whole.bucket.algorithm.delay
      if is_bucket then
        s.pace, s.reserve_part, s.lasts = m.count / m.period, 1, CEILING
      else
        s.free, s.pace, s.reserve_part, s.lasts = window_capacity(m, whole, room_kept(s, m, RANKS))
        s.dirty = s.dirty or (now - s.at) * SAVES_PER_WINDOW > m.period
      end
      drain(s, max(0, now - s.at) * s.pace)
      s.at = max(s.at, now)
      if is_bucket then
        if not s.is_queue and whole.used > s.total + 2 then
          add(s, 4 + m.max_wait % 4, whole.used - s.total)
          s.dirty = true
        end
        s.free = m.burst - s.total
      elseif #s.large > 0 then
        s.free, s.pace = window_capacity(m, whole, room_kept(s, m, RANKS))
      end
    end,
    wait_for = function(s, m, cost)
      if cost > 1 and not s.is_queue and cost > spare_units(m.burst) and cost <= m.burst then note_large(s, m, cost) end
      if cost == 0 or is_unopposed(s, m) then return 0 end
      local rank, backlog = m.max_wait % 4, backlog_of(s, m.max_wait)
      local kept, room = m.burst * KEPT_PER_RANK * rank, room_to_leave(s, m, cost, backlog)
      local open = open_beside(s, m, room)
      if room > 0 and cost > open then return s.pace == 0 and math.ceil(s.lasts) or time_for(cost - open, s.pace, s.lasts) end
      local excess = rank > 0 and min(m.burst - s.free, cost - open) or 0
      local share, wanted = share_of(s, m, backlog), backlog + cost
      if s.contended_until > now then
        local spare = spare_units(m.burst)
        local needed = max(wanted, BACKLOG_PER_FREE_UNIT * min(wanted, spare + min(cost, spare) - 1))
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
    until_whole = function(s, m)
      local left = max(0, s.contended_until - now, time_for(s.total, m.count / m.period, CEILING))
      for i = 1, #s.large do left = max(left, s.large[i].minute * MINUTE - now) end
      return left
    end,
    charge = function(s, m, units)
      add(s, m.max_wait, is_unopposed(s, m) and min(units, max(0, m.burst - backlog_of(s, m.max_wait))) or units)
      return 0
    end,
    refund = function(s, m, units) add(s, m.max_wait, -units) end,
    dump = function(s)
      return pack(HEADER, TAG, s.last, s.contended_until, s.at, s.virtual, s.total, s[1], s[2], s[3]) .. s.entries .. packed_large(s)
    end,
  }
end
