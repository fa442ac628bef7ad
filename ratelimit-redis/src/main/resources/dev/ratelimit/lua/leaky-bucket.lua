-- Stored as a token bucket.
local function leaky_bucket()
  local bucket = token_bucket()
  local delay = bucket.until_whole
  bucket.delay = delay
  bucket.wait_for = function(s, m) return max(0, delay(s, m) - m.max_wait) end
  bucket.remaining = function(s, m)
    local slack = m.max_wait - delay(s, m)
    if slack < 0 then return 0 end
    return min(m.count, 1 + mul_div(slack, m.count, m.period))
  end
  return bucket
end
