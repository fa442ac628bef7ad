-- Runs bookings on wallets, as Wallet.java does. Each step has a bucket of its own, whose booking BookingCodec packs.
local function wallet()
  local USE, DEBT, REFUND, SETTLEMENT, GRANT, REVOCATION, LISTING, REVIEW = 0, 1, 2, 3, 4, 5, 6, 7
  local START, END, ALLOWANCE, USED, CREDIT, OVERAGE, CARRIED, RUNNING = 1, 2, 3, 4, 5, 6, 7, -1
  local BY_ALLOWANCE, BY_OVERAGE, GRACE, MAX_COST, NOW, LATER, NEVER = -1, -2, 3600000000, 1000000000000, 0, 1, 2
  local NO_NAME = '\0\0\0\0\0\0\0\0'
  local credit = wallet_credit()
  local state = wallet_state(credit)
  local self = { load = state.load, is_wallet = true }

    -- What all steps of an allowance share is in m, with its overage as max_wait.
  function self.read(m, bookings, offset, stored)
    local purpose, own_key, code_key, at, ends, number, answered, writer, anchored, starts, first, second, name =
      read('<BHHddddc8BdddHc0', bookings, offset)
    return {
      at, starts, ends, first, second, stored[own_key] or false, stored[code_key] or false, anchored == 1, number, answered, writer, name,
      algorithm = self, count = m.count, burst = m.count, period = m.period, overage = m.max_wait, purpose = purpose, keep = m.keep,
      list_key = m.list_key, p = false, place = 0, is_stored = false, charged = 0,
    }
  end
  -- The list in a bucket. FIRST and SECOND are the fields of its purpose.
  local AT, STARTS, ENDS, FIRST, SECOND, OWN_PLAIN, CODE_PLAIN, ANCHORED, NUMBER, ANSWERED, WRITER, NAME = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12

  local function avoid_final_period(s, m, starts, ends)
    if now < m.p[END] + GRACE then return end
    if ends <= now then starts, ends = ends, now + m.period end
    m.p, m.place, m.is_stored = state.locate(s, now, min(now, starts), ends, m.count)
  end

  local function keep(s, m)
    state.put(s, m.p, m.place, m.is_stored)
    if s.name == NO_NAME then s.name = m[NAME] end
    if m.purpose == USE or s.length == 0 then s.length = m.period end
    m.is_stored, s.news = true, true
  end

  -- The wallet's own list has the window and the units that it has taken from each plain bucket.
  local function adopt(s, m, raw, at)
    if #raw ~= 14 then return end
    local _, ends, used = read('>BI7I6', raw)
    local seen = s[at] == ends and s[at + 1] or 0
    if ends > now and used > seen and (s[at] == ends or s[at] <= now) then
      m.p[USED], s[at], s[at + 1] = m.p[USED] + used - seen, ends, used
      keep(s, m)
    end
  end

  function self.advance(s, m)
    state.advance(s, m.keep)
    m.p, m.place, m.is_stored = state.locate(s, m[AT], m[STARTS], m[ENDS], m.count)
    local purpose = m.purpose
    if purpose <= DEBT or purpose == REVIEW then avoid_final_period(s, m, m[STARTS], m[ENDS]) end
    if purpose ~= USE and purpose ~= REVIEW then return end
    if m[ANCHORED] and m.is_stored and m.p[CARRIED] == RUNNING and m[ENDS] > now then m.p[END] = m[ENDS] end
    if purpose == USE then m.p[ALLOWANCE] = m.count end
    if m[OWN_PLAIN] then adopt(s, m, m[OWN_PLAIN], 1) end
    if m[CODE_PLAIN] then adopt(s, m, m[CODE_PLAIN], 3) end
  end

  local function remaining(s, p) return max(0, p[ALLOWANCE] - p[USED]) + (s.open[1] and credit.left_after(s, 0) or 0) end

  function self.check(s, m, amount)
    local p = m.p
    if amount > MAX_COST then return NEVER, 0 end
    local room = remaining(s, p) + max(0, m.overage - p[OVERAGE])
    if amount <= room and (room > 0 or p[OVERAGE] <= m.overage) then return NOW, 0 end
    return amount > p[ALLOWANCE] + credit.left_after(s, 0) + m.overage and NEVER or LATER, 0
  end

  function self.note_refusal(s, m)
    if not m.is_stored then return end
    local stored = state.locate(s, m.p[START], 0, 0, 0)
    if stored[END] == m.p[END] then return end
    stored[END], s.length, s.news = m.p[END], m.period, true
    state.put(s, stored, m.place, true)
  end

  local function enter(s, m, units)
    local before, from = state.tally(s, m[WRITER], m[NUMBER], m[ANSWERED])
    if before then state.put_tally(s, from, m[WRITER], m[NUMBER], before + units) end
    return before
  end

  local function carry(p, units)
    if p[CARRIED] ~= RUNNING then p[CARRIED] = max(0, p[CARRIED] + units) end
  end

  local function spend(s, m, units)
    local p = m.p
    local allowed = min(units, max(0, p[ALLOWANCE] - p[USED]))
    p[USED], m.charged = p[USED] + allowed, units
    state.pay(s, p[START], BY_ALLOWANCE, allowed)
    if units > allowed then
      local drawn = credit.draw(s, units - allowed, function(id, own) state.pay(s, p[START], id, own) end)
      local beyond = units - allowed - drawn
      state.pay(s, p[START], BY_OVERAGE, beyond)
      p[CREDIT], p[OVERAGE] = p[CREDIT] + drawn, min(CEILING, p[OVERAGE] + beyond)
      carry(p, -drawn)
    end
    keep(s, m)
  end

  function self.charge(s, m, units)
    if enter(s, m, units) then spend(s, m, units) end
    return 0
  end

  local function give_back(s, m, units)
    local p = m.p
    if not m.is_stored or now >= p[END] + GRACE then return units end
    local credit_before, left = credit.left_after(s, 0), units
    local function take_off(payer, wanted)
      local field = payer == BY_ALLOWANCE and USED or payer == BY_OVERAGE and OVERAGE or CREDIT
      local own = min(wanted, p[field])
      p[field], left = p[field] - own, left - own
      if payer > 0 then credit.restore(s, payer, own) end
    end
    state.unpay(s, p[START], units, take_off)
    -- The last two are reached only if the oldest payments have been dropped for lack of room.
    for _, payer in ipairs({ BY_ALLOWANCE, BY_OVERAGE, 0 }) do take_off(payer, left) end
    carry(p, credit.left_after(s, 0) - credit_before)
    keep(s, m)
    return 0
  end

  local function settle(s, m, served)
    local booked, from = state.tally(s, m[WRITER], m[NUMBER], m[ANSWERED])
    if not booked then return 0 end
    state.put_tally(s, from, m[WRITER], m[NUMBER] + 1, 0)
    if served < booked then return give_back(s, m, booked - served) end
    if served > booked then
      avoid_final_period(s, m, m[FIRST], m[SECOND])
      m.p[ALLOWANCE] = max(m.p[ALLOWANCE], m.count)
      spend(s, m, served - booked)
    end
    return 0
  end

  local function book(s, m, units)
    local purpose = m.purpose
    if purpose == DEBT then return self.charge(s, m, units) end
    if purpose == REFUND then return enter(s, m, -units) and give_back(s, m, units) or 0 end
    if purpose == SETTLEMENT then return settle(s, m, units) end
    if purpose == GRANT then return credit.grant(s, m[FIRST], units, m[SECOND]) end
    if purpose == REVOCATION then return credit.revoke(s, m[FIRST]) end
    if purpose == LISTING then s.listed, s.news = max(s.listed, m[FIRST]), true end
    self.note_refusal(s, m)
    return 0
  end

  -- For a step that stands alone. Gives the reading's fit, wait and stamp.
  function self.apply(s, m, units, in_shadow)
    if m.purpose ~= USE then return NOW, 0, book(s, m, units) end
    local fit = self.check(s, m, units)
    if fit == NOW or in_shadow then self.charge(s, m, units) else self.note_refusal(s, m) end
    return fit, 0, 0
  end

  local function unlisted_until(s, m)
    local wanted = state.last_end(s) + m.keep
    return s.periods ~= '' and s.listed < wanted and wanted or 0
  end

  -- A reading, and after it the receipt.
  function self.reading(s, m, fit, stamp)
    local p = m.p
    return pack('<Bdddddddddddd', fit, m.count, m.count, remaining(s, p), fit == NEVER and 0 or max(1, p[END] - now), p[END], 0, stamp,
      p[START], p[USED], p[OVERAGE], m.charged, m.list_key == 0 and unlisted_until(s, m) or 0)
  end

  function self.save(key, s)
    local m = s.bucket
    local wanted = m.list_key > 0 and unlisted_until(s, m) or 0
    if wanted > 0 then
      list_customer(KEYS[m.list_key], KEYS[m.list_key + 1], key:sub(6, 21), wanted)
      s.listed = wanted
    end
    redis.call('SET', key, state.dump(s), 'EX', expiry_after(state.kept_until(s, m.keep) - now))
  end

  return self
end
