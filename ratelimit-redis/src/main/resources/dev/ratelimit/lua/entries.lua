-- Where the entry of the given size that begins with these bytes is, if any is. The entries begin at "first".
local function find_entry(entries, first, size, wanted)
  local from = first - 1
  repeat
    from = entries:find(wanted, from + 1, true)
  until not from or (from - first) % size == 0
  return from
end
