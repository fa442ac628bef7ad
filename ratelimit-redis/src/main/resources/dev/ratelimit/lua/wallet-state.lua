-- A wallet as it is stored, as in WalletState.java, Tallies.java and Payments.java. The manual's page on the architecture has the layout.
-- A period is a list of START, END, ALLOWANCE, allowance used, credit used, overage and credit carried (-1 while it runs).
local function wallet_state(credit)
  local HEAD, HEAD_SIZE = '>Bi8i8i8i8i8i8i8i8i8i8i8i8', 97
  local PAYMENT, PAYMENT_SIZE, MAX_PAYMENTS, BY_ALLOWANCE, GRACE = '>i8i8i8', 24, 256, -1, 3600000000
  local PERIOD, PERIOD_SIZE, TALLY_SIZE, GRANT_SIZE = '>i8i8i8i8i8i8i8', 56, 32, 48
  local START, END, CARRIED, RUNNING, DAY, MAX_TALLIES = 1, 2, 7, -1, 86400000000, 256
  local state = {}

  function state.load(raw)
    if raw and #raw > HEAD_SIZE and #raw % 8 == 1 then
      local version, tallies, periods, open, closed, serial, length, listed, a, b, c, d, payments = read(HEAD, raw)
      local at_payments = HEAD_SIZE + 1 + tallies * TALLY_SIZE
      local at_open = at_payments + payments * PAYMENT_SIZE
      local at_periods = at_open + open * GRANT_SIZE
      local at_closed = at_periods + periods * PERIOD_SIZE
      local at_name = at_closed + closed * GRANT_SIZE
      if version == 1 and at_name < #raw and min(tallies, payments, periods, open, closed) >= 0 then
        local grants = {}
        for i = 1, open do grants[i] = credit.read(raw, at_open + (i - 1) * GRANT_SIZE) end
        return {
          a, b, c, d, bucket = false, news = false, serial = serial, length = length, listed = listed, open = grants,
          tallies = raw:sub(HEAD_SIZE + 1, at_payments - 1), payments = raw:sub(at_payments, at_open - 1),
          periods = raw:sub(at_periods, at_closed - 1), closed = raw:sub(at_closed, at_name - 1), name = raw:sub(at_name),
        }
      end
    end
    return {
      0, 0, 0, 0, bucket = false, news = false, serial = 0, length = 0, listed = 0, open = {},
      tallies = '', payments = '', periods = '', closed = '', name = '\0\0\0\0\0\0\0\0',
    }
  end

  function state.dump(s)
    return pack(HEAD, 1, #s.tallies / TALLY_SIZE, #s.periods / PERIOD_SIZE, #s.open, #s.closed / GRANT_SIZE,
      s.serial, s.length, s.listed, s[1], s[2], s[3], s[4], #s.payments / PAYMENT_SIZE)
      .. s.tallies .. s.payments .. credit.pack_open(s) .. s.periods .. s.closed .. s.name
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

  local function drop_final_payments(s, since)
    for from = 1, #s.periods, PERIOD_SIZE do
      local starts, ends = read('>i8i8', s.periods, from)
      if now >= ends + GRACE then break end
      since = starts
    end
    s.payments = s.payments:gsub(('.'):rep(PAYMENT_SIZE), function(payment) return read('>i8', payment) < since and '' end)
  end

  function state.pay(s, starts, payer, units)
    local all = s.payments
    if units == 0 or (payer == BY_ALLOWANCE and all == '') then return end
    if all ~= '' then
      local last_starts, last_payer, paid = read(PAYMENT, all, #all - PAYMENT_SIZE + 1)
      if last_starts == starts and last_payer == payer then all, units = all:sub(1, -PAYMENT_SIZE - 1), units + paid end
    end
    s.payments = (all .. pack(PAYMENT, starts, payer, units)):sub(-MAX_PAYMENTS * PAYMENT_SIZE)
  end

  -- Takes off the period's latest units, as far as it has them, and tells undone of each payer's.
  function state.unpay(s, starts, units, undone)
    for from = #s.payments - PAYMENT_SIZE + 1, 1, -PAYMENT_SIZE do
      local own_starts, payer, paid = read(PAYMENT, s.payments, from)
      local own = own_starts == starts and min(units, paid) or 0
      if own > 0 then
        s.payments = s.payments:sub(1, from - 1) .. (own < paid and pack(PAYMENT, starts, payer, paid - own) or '')
          .. s.payments:sub(from + PAYMENT_SIZE)
        units = units - own
        undone(payer, own)
      end
    end
  end

  function state.put(s, p, from, is_stored)
    if from == 1 and not is_stored then
      end_newest(s)
      drop_final_payments(s, p[START])
    end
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
