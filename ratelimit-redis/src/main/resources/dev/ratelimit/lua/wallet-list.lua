-- The customers of a billed rule are two sorted sets: by digest for the export, and by the end of their listing for cleaning up.
local function list_customer(by_digest, by_end, digest, until_micros)
  local call, now_seconds = redis.call, math.floor(now / 1000000)
  local function text(number) return string.format('%d', number) end
  local until_seconds = math.max(math.floor(until_micros / 1000000) + 60, call('ZSCORE', by_end, digest) or 0)
  call('ZADD', by_digest, '0', digest)
  call('ZADD', by_end, text(until_seconds), digest)
  local gone = call('ZRANGEBYSCORE', by_end, '-inf', text(now_seconds), 'LIMIT', '0', '8')
  if gone[1] then
    call('ZREM', by_digest, unpack(gone))
    call('ZREM', by_end, unpack(gone))
  end
  if call('TTL', by_end) < until_seconds - now_seconds then
    call('EXPIRE', by_digest, text(until_seconds - now_seconds))
    call('EXPIRE', by_end, text(until_seconds - now_seconds))
  end
end
