-- Stored as slots: one for each request of which it is not yet known whether it counts. commands.lua acts on them.
local function marks()
  local algorithm = slots()
  algorithm.is_marks = true
  return algorithm
end
