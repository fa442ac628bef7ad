-- Reports are one hash. A region's field holds 'TIME TEXT', with TIME in epoch milliseconds.
-- ARGV: the time, the region, the text, a lifetime in milliseconds.
redis.call('HSET', KEYS[1], ARGV[2], string.format('%d ', math.floor(now / 1000)) .. ARGV[3])
redis.call('PEXPIRE', KEYS[1], ARGV[4])
return ''
