-- Where an entry of the given size begins with this number, if any does.
local function find_entry(entries, size, number)
  local wanted, from = pack('>I6', number), 0
  repeat
    from = entries:find(wanted, from + 1, true)
  until not from or from % size == 1
  return from
end
