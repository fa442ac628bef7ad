-- Lists a record in two sorted sets: by digest for reading, and by the end of its listing for cleaning up.
-- ARGV: the time, the digest, and until when it is to be listed.
local by_digest, by_end, digest = KEYS[1], KEYS[2], ARGV[2]
local call, now_seconds = redis.call, math.floor(now / 1000000)
local function text(number) return string.format('%d', number) end
local until_seconds = math.max(math.floor(ARGV[3] / 1000000) + 60, call('ZSCORE', by_end, digest) or 0)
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
return 'ok'
