-- Nearly every use only adds to one figure of the running period. This does that on the stored bytes, at a third of the cost, and
-- leaves everything else to wallet.lua. The wallet's expiry stays as it is, so only its front is written, without the ended periods.
local function quick_wallet()
  local USE, BY_ALLOWANCE, BY_OVERAGE, RUNNING, MAX_COST = 0, -1, -2, -1, 1000000000000
  local bookings, whole = ARGV[4], nil
  local self = { is_wallet = true }

  -- The bucket of one step, for wallet.lua.
  function self.booking(m, offset, stored)
    whole = whole or wallet()
    return whole.read(m, bookings, offset, stored)
  end

  local function is_adopted(plain, raw, at)
    if #plain ~= 14 then return true end
    local _, ends, used = read('>BI7I6', plain)
    local seen_ends, seen = read('>i8i8', raw, at)
    return ends <= now or (ends == seen_ends and used <= seen)
  end

  -- Gives the wallet's new front and the step's reply, or nothing.
  function self.use(m, raw, amount, offset, stored)
    if not raw or #raw < 161 or amount > MAX_COST then return end
    local purpose, own_key, code_key, at, ends, number, answered, writer = read('<BHHddddc8', bookings, offset)
    local version, tallies, periods, open, _, _, length, listed, payments = read('>Bi8i8i8i8i8i8i8xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxi8', raw)
    local at_payments = 98 + tallies * 32
    local at_open = at_payments + payments * 24
    local at_period = at_open + open * 48
    if purpose ~= USE or version ~= 1 or periods < 1 or length ~= m.period or min(tallies, payments, open) < 0 or at_period + 56 > #raw
      or (stored[own_key] and not is_adopted(stored[own_key], raw, 58))
      or (stored[code_key] and not is_adopted(stored[code_key], raw, 74)) then return end
    local starts, stored_ends, allowance, used, credit_used, overage, carried = read('>i8i8i8i8i8i8i8', raw, at_period)
    if at < starts or ends ~= stored_ends or ends <= now or carried ~= RUNNING or allowance ~= m.count or listed < ends + m.keep then return end
    local at_tally = raw:find(writer, 98, true)
    if not at_tally or at_tally >= at_payments or at_tally % 32 ~= 2 then return end
    local seen, units = read('>i8i8', raw, at_tally + 8)
    if seen > number then return end

    local grants, payer, credit = raw:sub(at_open, at_period + 23), BY_ALLOWANCE, 0
    for from = at_open, at_period - 1, 48 do
      local expires, _, _, left = read('>i8i8i8i8', raw, from + 8)
      if expires <= now then return end
      credit = credit + left
    end
    if used + amount <= allowance and used < allowance then
      used = used + amount
    elseif used < allowance then
      return
    elseif open > 0 then
      local id, _, _, _, left = read('>i8i8i8i8i8', raw, at_open)
      if left <= amount then return end
      grants = raw:sub(at_open, at_open + 31) .. pack('>i8', left - amount) .. raw:sub(at_open + 40, at_period + 23)
      payer, credit, credit_used = id, credit - amount, credit_used + amount
    elseif overage + amount <= m.max_wait then
      payer, overage = BY_OVERAGE, overage + amount
    else
      return
    end
    local between = raw:sub(at_tally + 32, at_open - 1)
    if payments > 0 then
      local last_starts, last_payer, paid = read('>i8i8i8', raw, at_open - 24)
      if last_starts ~= starts or last_payer ~= payer then return end
      between = between:sub(1, -9) .. pack('>i8', paid + amount)
    elseif payer ~= BY_ALLOWANCE then
      return
    end
    return raw:sub(1, at_tally + 7) .. pack('>i8i8i8', number, (seen == number and units or answered) + amount, now) .. between .. grants
      .. pack('>i8i8i8', used, credit_used, overage),
      pack('<Bdddddddddddd', 0, allowance, allowance, max(0, allowance - used) + credit, ends - now, ends, 0, 0,
        starts, used, overage, amount, 0)
  end

  return self
end
