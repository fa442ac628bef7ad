-- Times are whole microseconds.
local pack, read, floor, min, max = struct.pack, struct.unpack, math.floor, math.min, math.max

local CEILING, MAX_USED, EXACT = 3155760000000000, 100000000000000, 9007199254740992

-- Quotient and remainder of a * b / c. Doubles hold whole numbers only below 2^53, so above that it goes bit by bit.
local function mul_div(a, b, c)
  local product = a * b
  if product / c >= CEILING then return CEILING, 0 end
  if product < EXACT then
    local remainder = product % c
    return (product - remainder) / c, remainder
  end
  local quotient, remainder, step_remainder = 0, 0, a % c
  local step_quotient = (a - step_remainder) / c
  while b > 0 do
    if b % 2 == 1 then
      quotient, remainder = quotient + step_quotient, remainder + step_remainder
      if remainder >= c then quotient, remainder = quotient + 1, remainder - c end
    end
    b = floor(b / 2)
    step_quotient, step_remainder = step_quotient * 2, step_remainder * 2
    if step_remainder >= c then step_quotient, step_remainder = step_quotient + 1, step_remainder - c end
  end
  return quotient, remainder
end
