-- Adds to a bounded counter, as BoundedCounter.java does. CommandBatch packs the increments.
local function counter()
  local ANY, FENCED, LIFE = 0, -1, 20000000
  local INCREMENT, HEAD, ENTRY = '<dddddd', '>Bi8i8i8i8i8c88', '>i8i8i8i8i8'
  return {
    is_counter = true,
    -- Gives the counter after the increment and its head, whether the amount had room, and the live reservations before and after.
    -- Gives nothing if the increment is not for this counter as it is now.
    plus = function(raw, increments, offset, amount)
      if not is_counter(raw) then return end
      local fingerprint, generation, writer, run, used, reserved = read(INCREMENT, increments, offset)
      local version, runs_until, own_fingerprint, own_generation, ceiling, total, note = read(HEAD, raw)
      if now >= runs_until or (fingerprint ~= own_fingerprint and fingerprint ~= ANY) or (generation ~= own_generation and generation ~= ANY) then
        return
      end
      local size, live, own_used, own_reserved = #raw, 0, 0, 0
      local at = size + 1
      for from = COUNTER_HEAD + 1, size, COUNTER_ENTRY do
        local its_writer, its_run, its_used, its_reserved, its_until = read(ENTRY, raw, from)
        if its_writer == writer then
          if its_run == FENCED then return end
          at = from
          if its_run == run then own_used, own_reserved = its_used, its_reserved end
        elseif its_reserved > 0 and now < its_until then
          live = live + its_reserved
        end
      end
      if at > COUNTER_MAX then return end
      own_reserved = own_reserved + reserved
      if own_reserved > 0 then live = live + own_reserved end
      local head = pack(HEAD, version, runs_until, own_fingerprint, own_generation, ceiling, total + used, note)
      local entries = pack(ENTRY, writer, run, own_used + used, own_reserved, now + LIFE)
      if at > COUNTER_HEAD + 1 then entries = raw:sub(COUNTER_HEAD + 1, at - 1) .. entries end
      if at + COUNTER_ENTRY <= size then entries = entries .. raw:sub(at + COUNTER_ENTRY) end
      return head .. entries, head, total + live - reserved + (amount > 1 and amount or 1) <= ceiling, live - reserved, live
    end,
  }
end
