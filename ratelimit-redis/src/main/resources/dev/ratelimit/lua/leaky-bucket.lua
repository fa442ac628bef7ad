-- A token bucket read as a queue, and stored as one.
-- Gives whether a request's turn would come in time, and for how many it would.
function step.queue(used, progress, at)
  local slack = max_wait
  if used > 0 and count > 0 then
    local quotient, remainder = mul_div(used, period, count)
    local early = progress - remainder
    slack = slack - (at - now + quotient - (early - early % count) / count)
  end
  return slack >= 0, slack < 0 and 0 or min(count, 1 + mul_div(slack, count, period))
end
--include token-bucket
