-- A wallet as it is stored, as in WalletState.java and Tallies.java. The manual's page on the architecture has the layout.
-- A period is a list of START, END, ALLOWANCE, allowance used, credit used, overage and credit carried (-1 while it runs).
local function wallet_state(credit)
  local HEAD, HEAD_SIZE = '>Bi8i8i8i8i8i8i8i8i8i8i8', 89
  local PERIOD, PERIOD_SIZE, TALLY_SIZE, GRANT_SIZE = '>i8i8i8i8i8i8i8', 56, 32, 48
  local START, END, CARRIED, RUNNING, DAY, MAX_TALLIES = 1, 2, 7, -1, 86400000000, 256
  local state = {}

  function state.load(raw)
    if raw and #raw > HEAD_SIZE and #raw % 8 == 1 then
      local version, tallies, periods, open, closed, serial, length, listed, a, b, c, d = read(HEAD, raw)
      local at_open = HEAD_SIZE + 1 + tallies * TALLY_SIZE
      local at_periods = at_open + open * GRANT_SIZE
      local at_closed = at_periods + periods * PERIOD_SIZE
      local at_name = at_closed + closed * GRANT_SIZE
      if version == 1 and at_name < #raw and min(tallies, periods, open, closed) >= 0 then
        local grants = {}
        for i = 1, open do grants[i] = credit.read(raw, at_open + (i - 1) * GRANT_SIZE) end
        return {
          a, b, c, d, bucket = false, news = false, serial = serial, length = length, listed = listed, open = grants,
          tallies = raw:sub(HEAD_SIZE + 1, at_open - 1), periods = raw:sub(at_periods, at_closed - 1),
          closed = raw:sub(at_closed, at_name - 1), name = raw:sub(at_name),
        }
      end
    end
    return {
      0, 0, 0, 0, bucket = false, news = false, serial = 0, length = 0, listed = 0, open = {},
      tallies = '', periods = '', closed = '', name = '\0\0\0\0\0\0\0\0',
    }
  end

  function state.dump(s)
    return pack(HEAD, 1, #s.tallies / TALLY_SIZE, #s.periods / PERIOD_SIZE, #s.open, #s.closed / GRANT_SIZE,
      s.serial, s.length, s.listed, s[1], s[2], s[3], s[4]) .. s.tallies .. credit.pack_open(s) .. s.periods .. s.closed .. s.name
  end

  function state.last_end(s) return s.periods == '' and 0 or read('>i8', s.periods, 9) end

  function state.kept_until(s, keep) return max(max(state.last_end(s), credit.last_close(s)) + keep, now + DAY) end

  local function end_newest(s)
    if s.periods ~= '' and read('>i8', s.periods, 49) == RUNNING then
      s.periods = s.periods:sub(1, 48) .. pack('>i8', credit.left_after(s, state.last_end(s))) .. s.periods:sub(57)
    end
  end

  function state.advance(s, keep)
    if state.last_end(s) <= now then end_newest(s) end
    if s.open[1] or s.closed ~= '' then credit.expire(s, keep) end
    while s.periods ~= '' and read('>i8', s.periods, #s.periods - 47) + keep <= now do
      s.periods = s.periods:sub(1, -PERIOD_SIZE - 1)
    end
  end

  -- Gives a copy of the period that holds the moment, or else a new one that overlaps none; its place; and whether it is stored.
  function state.locate(s, at, starts, ends, allowance)
    local periods, from = s.periods, 1
    while from < #periods do
      local p = { read(PERIOD, periods, from) }
      if p[START] <= at then
        if at < p[END] then return p, from, true end
        starts = max(starts, p[END])
        break
      end
      ends, from = min(ends, p[START]), from + PERIOD_SIZE
    end
    return { starts, ends, allowance, 0, 0, 0, RUNNING }, from, false
  end

  function state.put(s, p, from, is_stored)
    if from == 1 and not is_stored then end_newest(s) end
    if p[CARRIED] == RUNNING and (from > 1 or p[END] <= now) then p[CARRIED] = credit.left_after(s, p[END]) end
    local periods = s.periods
    s.periods = periods:sub(1, from - 1) .. pack(PERIOD, unpack(p, 1, 7)) .. periods:sub(is_stored and from + PERIOD_SIZE or from)
  end

  -- The units under a booking's tally and their place, or nothing if that tally is over.
  function state.tally(s, writer, number, answered)
    local from = find_record(s.tallies, TALLY_SIZE, writer)
    if not from then return answered end
    local seen, units = read('>i8i8', s.tallies, from + 8)
    if seen <= number then return seen == number and units or answered, from end
  end

  local function with_room(tallies)
    local kept, oldest, oldest_at = {}, 0, math.huge
    for from = 1, #tallies, TALLY_SIZE do
      local at = read('>i8', tallies, from + 24)
      if at + DAY > now then
        kept[#kept + 1] = tallies:sub(from, from + TALLY_SIZE - 1)
        if at < oldest_at then oldest, oldest_at = #kept, at end
      end
    end
    if #kept >= MAX_TALLIES then table.remove(kept, oldest) end
    return table.concat(kept)
  end

  function state.put_tally(s, from, writer, number, units)
    local record = writer .. pack('>i8i8i8', number, units, now)
    s.tallies = from and s.tallies:sub(1, from - 1) .. record .. s.tallies:sub(from + TALLY_SIZE) or with_room(s.tallies) .. record
    s.news = true
  end

  return state
end
