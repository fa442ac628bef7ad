-- A caller's requests in flight, as in InFlightBucket.java. Each is stored as a slot, and commands.lua acts on them.
local function in_flight()
  local algorithm = slots()
  algorithm.is_in_flight = true
  return algorithm
end
