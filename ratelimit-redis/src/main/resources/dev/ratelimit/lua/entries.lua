-- Where a record of the given size begins with these bytes, if any does.
local function find_record(records, size, wanted)
  local from = 0
  repeat
    from = records:find(wanted, from + 1, true)
  until not from or from % size == 1
  return from
end

local function find_entry(entries, size, number) return find_record(entries, size, pack('>I6', number)) end
