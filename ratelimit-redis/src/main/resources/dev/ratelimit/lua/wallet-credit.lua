-- The grants in a wallet, as in Credit.java. The open ones are tables in the order of spending, and the closed ones stay packed.
local function wallet_credit()
  local GRANT, SIZE, MAX_OPEN, MAX_KEPT, REVOKED = '>i8i8i8i8i8i8', 48, 100, 1000, 0
  local ADDED, KNOWN, OTHER_UNITS, EXPIRED, TOO_MANY_OPEN, TOO_MANY_KEPT = 0, 1, 2, 3, 4, 5
  local credit = {}

  function credit.read(raw, from)
    local id, expires, serial, units, left, closed_at = read(GRANT, raw, from)
    return { id = id, expires = expires, serial = serial, units = units, left = left, closed_at = closed_at }
  end

  function credit.pack_open(s)
    local packed = ''
    for _, g in ipairs(s.open) do packed = packed .. pack(GRANT, g.id, g.expires, g.serial, g.units, g.left, 0) end
    return packed
  end

  local function find(s, id)
    for _, g in ipairs(s.open) do
      if g.id == id then return g end
    end
    local from = find_record(s.closed, SIZE, pack('>i8', id))
    return from and credit.read(s.closed, from)
  end

  local function remove(s, id)
    for i, g in ipairs(s.open) do
      if g.id == id then return table.remove(s.open, i) end
    end
    local from = find_record(s.closed, SIZE, pack('>i8', id))
    if from then s.closed = s.closed:sub(1, from - 1) .. s.closed:sub(from + SIZE) end
  end

  local function close(s, g, expires)
    remove(s, g.id)
    s.closed = s.closed .. pack(GRANT, g.id, expires, g.serial, g.units, 0, now)
  end

  local function reopen(s, g)
    remove(s, g.id)
    local place = 1
    for _, other in ipairs(s.open) do
      if other.expires < g.expires or (other.expires == g.expires and other.serial < g.serial) then place = place + 1 end
    end
    table.insert(s.open, place, g)
  end

  function credit.expire(s, keep)
    while s.open[1] and s.open[1].expires <= now do close(s, s.open[1], s.open[1].expires) end
    while s.closed ~= '' and read('>i8', s.closed, 41) + keep <= now do s.closed = s.closed:sub(SIZE + 1) end
  end

  function credit.left_after(s, time)
    local open, sum = s.open, 0
    for i = 1, #open do
      if open[i].expires > time then sum = sum + open[i].left end
    end
    return sum
  end

  function credit.last_close(s)
    return s.open[1] and s.open[#s.open].expires or s.closed == '' and 0 or read('>i8', s.closed, #s.closed - 7)
  end

  function credit.grant(s, id, units, expires)
    local known = find(s, id)
    if known then return known.units == units and KNOWN or OTHER_UNITS end
    if expires <= now then return EXPIRED end
    if #s.open >= MAX_OPEN then return TOO_MANY_OPEN end
    if #s.open + #s.closed / SIZE >= MAX_KEPT then return TOO_MANY_KEPT end
    s.serial, s.news = s.serial + 1, true
    reopen(s, { id = id, expires = expires, serial = s.serial, units = units, left = units })
    return ADDED
  end

  function credit.revoke(s, id)
    local known = find(s, id)
    if not known then return 0 end
    close(s, known, REVOKED)
    s.news = true
    return known.left
  end

    -- Tells pay of each grant's id and units, and gives how many it took.
  function credit.draw(s, units, pay)
    local drawn = 0
    while drawn < units and s.open[1] do
      local first = s.open[1]
      local own = min(units - drawn, first.left)
      first.left, drawn = first.left - own, drawn + own
      pay(first.id, own)
      if first.left == 0 then close(s, first, first.expires) end
    end
    return drawn
  end

  function credit.restore(s, id, units)
    local g = find(s, id)
    if g and g.expires > now then
      g.left = g.left + units
      reopen(s, g)
    end
  end

  return credit
end
