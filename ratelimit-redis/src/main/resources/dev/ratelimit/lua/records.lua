-- Reads, stops and replaces records with their counters, as CounterSteps.java does. RecordBatch packs the arguments.
-- Replies with the time, and for each access a byte that is 1 after a conflict, the counter and the record.
--include expiry
--include counter-format
local STOP, WRITE = 1, 2
local pack, call, replies = struct.pack, redis.call, { struct.pack('>i8', now) }

-- A key of another type is not missing, and must not be written over.
local function get(key)
  local raw = key and redis.pcall('GET', key) or ''
  return type(raw) == 'string' and raw or '?'
end

local function set(key, raw, life)
  if raw == '' then call('PEXPIRE', key, '0') else call('SET', key, raw, 'EX', expiry_after(life)) end
end

local at = 2
while ARGV[at] do
  local action, record_key, counter_key, fingerprint = struct.unpack('>BHHc8', ARGV[at])
  record_key, counter_key = KEYS[record_key], KEYS[counter_key]
  local record, counter, is_conflict = get(record_key), get(counter_key), false
  if action == WRITE then
    local start, life = ARGV[at + 1], struct.unpack('>i8', fingerprint)
    is_conflict = counter ~= ARGV[at + 2] or (start == '' and record ~= '') or record:sub(1, #start) ~= start
    if not is_conflict then
      set(record_key, ARGV[at + 3], life)
      if counter_key then set(counter_key, ARGV[at + 4], life) end
    end
    record, counter, at = '', '', at + 4
  elseif action == STOP and is_counter(counter) then
    local runs_until, own_fingerprint = struct.unpack('>i8c8', counter, 2)
    if runs_until ~= 0 and (now >= runs_until or own_fingerprint ~= fingerprint or #counter >= COUNTER_MAX) then
      call('SETRANGE', counter_key, '1', pack('>i8', 0))
      counter = '\1' .. pack('>i8', 0) .. counter:sub(10)
    end
  end
  replies[#replies + 1] = pack('>BI4', is_conflict and 1 or 0, #counter) .. counter .. pack('>I4', #record) .. record
  at = at + 1
end
return table.concat(replies)
