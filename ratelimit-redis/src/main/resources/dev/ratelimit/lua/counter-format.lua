-- A bounded counter as it is stored. BoundedCounter.java explains it.
local COUNTER_HEAD, COUNTER_ENTRY, COUNTER_MAX = 129, 40, 129 + 512 * 40
local function is_counter(raw)
  return raw and #raw >= COUNTER_HEAD and (#raw - COUNTER_HEAD) % COUNTER_ENTRY == 0 and raw:byte(1) == 1
end
