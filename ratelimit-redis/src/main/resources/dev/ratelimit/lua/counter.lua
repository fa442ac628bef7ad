-- Adds to a bounded counter, as BoundedCounter.java does. CommandBatch packs the increments.
local function counter()
  local ANY, FENCED, LIFE, INCREMENT, TAIL = '\0\0\0\0\0\0\0\0', -1, 20000000, '<c8c8c8ddd', '>i8i8i8i8'
  return {
    is_counter = true,
    -- Gives the counter after the increment, whether the amount had room, and the live reservations before and after.
    -- Gives nothing if the increment is not for this counter as it is now.
    plus = function(raw, increments, offset, amount)
      if not is_counter(raw) then return end
      local fingerprint, generation, writer, run, used, reserved = read(INCREMENT, increments, offset)
      local runs_until, own_fingerprint, own_generation, ceiling, total = read('>i8c8c8i8i8', raw, 2)
      if now >= runs_until or (fingerprint ~= own_fingerprint and fingerprint ~= ANY) or (generation ~= own_generation and generation ~= ANY) then
        return
      end
      local size, live, own_used, own_reserved = #raw, 0, 0, 0
      local at = size + 1
      for from = COUNTER_HEAD + 1, size, COUNTER_ENTRY do
        local its_writer, its_run, its_used, its_reserved, its_until = read('>c8i8i8i8i8', raw, from)
        if its_writer == writer then
          if its_run == FENCED then return end
          at = from
          if its_run == run then own_used, own_reserved = its_used, its_reserved end
        elseif its_reserved > 0 and now < its_until then
          live = live + its_reserved
        end
      end
      if at > COUNTER_MAX then return end
      live = live + max(0, own_reserved + reserved)
      local after = raw:sub(1, 33) .. pack('>i8', total + used) .. raw:sub(42, at - 1) .. writer
        .. pack(TAIL, run, own_used + used, own_reserved + reserved, now + LIFE) .. raw:sub(at + COUNTER_ENTRY)
      return after, total + live - reserved + max(1, amount) <= ceiling, live - reserved, live
    end,
  }
end
