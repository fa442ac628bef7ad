-- Stored, in 8 bytes each: units asked for, version, own count, own burst, count and burst with loans, end of the
-- loans. Then the body, which only the rebalancer reads.
-- ARGV: the time, the expected version, those last five numbers, the body, the lifetime in milliseconds.
local raw, asked, version = redis.call('GET', KEYS[1]) or '', 0, 0
if #raw >= 56 then asked, version = struct.unpack('>I8I8', raw) end
if version ~= ARGV[2] + 0 then return redis.error_reply('Another node has changed the ledger') end
version = math.max(version + 1, now)
local header = struct.pack('>I8I8I8I8I8I8I8', asked, version, ARGV[3], ARGV[4], ARGV[5], ARGV[6], ARGV[7])
redis.call('SET', KEYS[1], header .. ARGV[8], 'PX', ARGV[9])
return string.format('%d', version)
