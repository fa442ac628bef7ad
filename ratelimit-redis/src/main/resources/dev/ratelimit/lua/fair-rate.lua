-- Stored: 'Q', last id (5 bytes), contended until (7), at (7), virtual (double), total (double), the weight of each of the
-- three ranks (4 each); then entries of member (6) and finish (double), in order of finish; then the large requests,
-- in the same form. LargeRequests.java says how they are packed.
--include shares
local ceil = math.ceil
local HEADER, HEADER_SIZE, ENTRY, SIZE, TAG = '>BI5I7I7ddI4I4I4', 48, '>I6d', 14, 81
local MAX_ENTRIES, MEMORY, REBASE_AT, FACTORS = 500, 600000000, 65536, { [0] = 10000, 100, 1 }
local KEPT_PER_RANK, BACKLOG_PER_FREE_UNIT, SPARE_PARTS, FEW_UNITS, SAVES_PER_WINDOW = 0.15, 4, 32, 5, 32
local MAX_LARGE, PARTS, MINUTE, RANKS, NO_LARGE = 8, 65536, 60000000, 3, {}
local MOST_ROOM_IN_BUCKET, MOST_ROOM_IN_WINDOW, ROOM_IN_WINDOW_FOR_ANYONE = 0.8, 0.5, 0.1

-- Takes the entry's weight out of the sums, and gives its backlog.
local function forget(s, holder, finish)
  local its_weight, its_rank = weight_and_rank(holder)
  s[its_rank + 1] = s[its_rank + 1] - its_weight
  return (finish - s.virtual) * (its_weight * FACTORS[its_rank])
end

local function drain(s, units)
  local from, size = 1, #s.entries
  s.total = max(0, s.total - units)
  while units > 0 and from < size do
    local weights = s[1] * 10000 + s[2] * 100 + s[3]
    local holder, finish = read(ENTRY, s.entries, from)
    local until_first = (finish - s.virtual) * weights
    if until_first > units then
      s.virtual = s.virtual + units / weights
      break
    end
    forget(s, holder, finish)
    units, s.virtual, from = units - until_first, finish, from + SIZE
  end
  if from > 1 then s.entries = s.entries:sub(from) end
  if s.virtual > REBASE_AT then
    local moved = {}
    for at = 1, #s.entries, SIZE do
      local holder, finish = read(ENTRY, s.entries, at)
      moved[#moved + 1] = pack(ENTRY, holder, finish - s.virtual)
    end
    s.entries, s.virtual = table.concat(moved), 0
  end
end

-- A command looks for its member's entry to check it and again to charge it, so the last place found is kept.
local searched, sought, found
local function place_of(s, holder)
  if s.entries ~= searched or holder ~= sought then
    searched, sought, found = s.entries, holder, find_entry(s.entries, 1, SIZE, pack('>I6', holder))
  end
  return found
end

local function add(s, holder, units)
  local entries, before, from = s.entries, 0, place_of(s, holder)
  if from then
    before = forget(s, read(ENTRY, entries, from))
    entries = entries:sub(1, from - 1) .. entries:sub(from + SIZE)
  end
  local backlog = before + units > 0 and before + units or 0
  local total = s.total + backlog - before
  s.total = total > 0 and total or 0
  if backlog > 0 then
    local its_weight, its_rank = weight_and_rank(holder)
    local finish, low, high = s.virtual + backlog / (its_weight * FACTORS[its_rank]), 0, #entries / SIZE
    -- Most go last, so that place is tried first.
    local middle = high - 1
    while low < high do
      if read('>d', entries, middle * SIZE + 7) > finish then high = middle else low = middle + 1 end
      middle = (low + high - (low + high) % 2) / 2
    end
    local entry = pack(ENTRY, holder, finish)
    entries = low * SIZE == #entries and entries .. entry or entries:sub(1, low * SIZE) .. entry .. entries:sub(low * SIZE + 1)
    s[its_rank + 1] = s[its_rank + 1] + its_weight
  end
  s.entries = entries
  if #entries > MAX_ENTRIES * SIZE then
    s.total = max(0, s.total - forget(s, read(ENTRY, entries)))
    s.entries = entries:sub(SIZE + 1)
  end
end

local function time_for(units, pace, lasts)
  if units <= 0 or pace == 0 then return 0 end
  return ceil(units / pace < lasts and units / pace or lasts)
end

local function spare_units(size) return max(size / SPARE_PARTS, min(FEW_UNITS, 1 + size / FEW_UNITS)) end
local spare_of_burst = spare_units(burst)

-- As SpareCapacity.ofWindow: what is free, its pace, the part of each reserve that is still needed, and how long it must last.
local function window_capacity(window, remaining, kept)
  local free, spare = max(0, remaining), spare_units(count)
  local until_more, _, _, until_whole = window.ask(values[window.key + shift], PEEK, min(count, free + ceil(spare / 4)))
  local margin = period * (spare - spare / 4) / count
  local lasts = min(period, (until_more == 0 and period or min(until_more, period)) + margin)
  return free, min(max(0, free - kept) / lasts, count / (until_whole == 0 and period or min(until_whole, period))), lasts / period, lasts
end

local function backlog_of(s, holder)
  local from = place_of(s, holder)
  if not from then return 0 end
  local its_weight, its_rank = weight_and_rank(holder)
  return (read('>d', s.entries, from + 6) - s.virtual) * (its_weight * FACTORS[its_rank])
end

local function ahead_of(s, wanted, is_busy)
  local ahead = 0
  for from = 1, #s.entries, SIZE do
    local holder, finish = read(ENTRY, s.entries, from)
    local its_weight, its_rank = weight_and_rank(holder)
    local backlog = (finish - s.virtual) * (its_weight * FACTORS[its_rank])
    if its_rank ~= rank then
      ahead = ahead + backlog / (its_rank < rank and 1 or 2)
    elseif holder ~= member then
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
    local holder, packed = read(ENTRY, s.entries, last)
    packed = floor(packed)
    local parts = packed % (2 * PARTS)
    local rest = (packed - parts) / (2 * PARTS)
    local its_weight = rest % 128
    local minute = (rest - its_weight) / 128
    if minute * MINUTE > now then
      if s.large == NO_LARGE then s.large = {} end
      table.insert(s.large, 1, { member = holder + its_weight * 4, parts = parts, minute = minute })
    end
    s.entries, last = s.entries:sub(1, last - 1), last - SIZE
  end
  return s
end

local function packed_large(s)
  local packed = ''
  for _, entry in ipairs(s.large) do
    local its_weight = weight_and_rank(entry.member)
    packed = packed .. pack(ENTRY, entry.member - its_weight * 4, (entry.minute * 128 + its_weight) * 2 * PARTS + entry.parts)
  end
  return packed
end

local function own_large(s)
  for _, entry in ipairs(s.large) do
    if entry.member == member then return entry end
  end
end

local function room_for(s, entry) return max(0, entry.parts * burst / PARTS - backlog_of(s, entry.member)) end

local function room_kept(s, up_to_rank)
  local room = 0
  for _, entry in ipairs(s.large) do
    if entry.member % 4 <= up_to_rank then room = room + room_for(s, entry) end
  end
  return min(room, burst * (s.is_window and MOST_ROOM_IN_WINDOW or MOST_ROOM_IN_BUCKET))
end

local function room_to_leave(s, cost, backlog)
  if #s.large == 0 then return 0 end
  local own, room = own_large(s), room_kept(s, rank)
  for _, entry in ipairs(s.large) do
    if entry == own or (own and backlog == 0 and entry.member % 4 == rank and entry.parts <= own.parts) then
      room = room - room_for(s, entry)
    end
  end
  return max(0, min(room, burst - cost))
end

local function open_beside(s, room)
  return s.free - (rank == 0 and room or max(room, burst * KEPT_PER_RANK * rank * s.reserve_part))
end

local function share_of(s, backlog) return weight / (s[rank + 1] + (backlog > 0 and 0 or weight)) end

local function note_large(s, cost)
  local backlog, own = backlog_of(s, member), own_large(s)
  if s.is_window and cost > burst * max(ROOM_IN_WINDOW_FOR_ANYONE, share_of(s, backlog)) then return end
  local parts, lasts_until = ceil(cost / burst * PARTS), now + MEMORY + period
  local minute = (lasts_until - lasts_until % MINUTE) / MINUTE + 1
  if own then
    if 2 * parts < own.parts or (parts <= own.parts and minute == own.minute) then return end
    parts = max(parts, own.parts)
  elseif backlog >= cost or cost <= open_beside(s, room_to_leave(s, cost, backlog)) then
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
  table.insert(large, smaller + 1, { member = member, parts = parts, minute = minute })
  if #large > MAX_LARGE then table.remove(large, 1) end
  s.large, s.dirty = large, true
end

local function is_unopposed(s) return s.contended_until <= now and rank == 0 end

local function load(raw)
  if raw and #raw % SIZE == HEADER_SIZE % SIZE and #raw >= HEADER_SIZE and raw:byte() == TAG then
    local _, last, contended_until, at, virtual, total, first, second, third, from = read(HEADER, raw)
    return read_large({ first, second, third, last = last, contended_until = contended_until, at = at, virtual = virtual, total = total,
      entries = raw:sub(from), large = NO_LARGE })
  end
  return { 0, 0, 0, last = 0, contended_until = 0, at = now, virtual = 0, total = 0, entries = '', large = NO_LARGE }
end

-- Sees the step of the limit itself, and the units that it had left, before the command.
local function follow(s, whole, remaining)
  local is_bucket, used = whole.is_bucket, burst - remaining
  s.is_window, s.is_queue = not is_bucket, whole.queue
  if is_bucket then
    s.pace, s.reserve_part, s.lasts = count / period, 1, CEILING
  else
    s.free, s.pace, s.reserve_part, s.lasts = window_capacity(whole, remaining, room_kept(s, RANKS))
    s.dirty = s.dirty or (now - s.at) * SAVES_PER_WINDOW > period
  end
  if now > s.at then
    drain(s, (now - s.at) * s.pace)
    s.at = now
  end
  if s.entries == '' then s.virtual, s.total = 0, 0 end
  if is_bucket then
    if not s.is_queue and used > s.total + 2 then
      add(s, 4 + rank, used - s.total)
      s.dirty = true
    end
    s.free = burst - s.total
  elseif #s.large > 0 then
    s.free, s.pace = window_capacity(whole, remaining, room_kept(s, RANKS))
  end
end

local function wait_for(s, cost)
  if cost > 1 and not s.is_queue and cost > spare_of_burst and cost <= burst then note_large(s, cost) end
  if cost == 0 or is_unopposed(s) then return 0 end
  local backlog = backlog_of(s, member)
  local kept, room = burst * KEPT_PER_RANK * rank, room_to_leave(s, cost, backlog)
  local open = open_beside(s, room)
  if room > 0 and cost > open then return s.pace == 0 and ceil(s.lasts) or time_for(cost - open, s.pace, s.lasts) end
  local excess = rank > 0 and min(burst - s.free, cost - open) or 0
  local share, wanted = share_of(s, backlog), backlog + cost
  if backlog > 0 and s.contended_until > now then
    local needed = max(wanted, BACKLOG_PER_FREE_UNIT * min(wanted, spare_of_burst + cost - 1, 2 * spare_of_burst - 1))
    local over = needed * s.reserve_part - BACKLOG_PER_FREE_UNIT * open
    excess = max(excess, min(backlog, over) / (share + BACKLOG_PER_FREE_UNIT))
  end
  local other_priorities_at_most = s[1] + s[2] + s[3] > s[rank + 1] and s.total or 0
  if excess <= 0 and wanted / share + other_priorities_at_most > burst - kept then
    local ahead = ahead_of(s, wanted, backlog > 0)
    excess = min(rank > 0 and ahead + backlog or backlog / share, ahead + wanted - (burst - kept))
  end
  return excess > 0 and time_for(excess, s.pace, s.lasts) or 0
end

local function until_whole(s)
  local left = time_for(s.total, count / period, CEILING)
  if left < s.contended_until - now then left = s.contended_until - now end
  for i = 1, #s.large do left = max(left, s.large[i].minute * MINUTE - now) end
  return left
end

local function change(s)
  if op == ACQUIRE or op == CHARGE then
    add(s, member, is_unopposed(s) and min(step.amount, max(0, burst - backlog_of(s, member))) or step.amount)
  elseif op == REFUND then
    add(s, member, -step.amount)
  end
end

local function dump(s)
  return pack(HEADER, TAG, s.last, s.contended_until, s.at, s.virtual, s.total, s[1], s[2], s[3]) .. s.entries .. packed_large(s)
end

shares(MEMORY + period, load, follow, wait_for, change, until_whole, dump)
