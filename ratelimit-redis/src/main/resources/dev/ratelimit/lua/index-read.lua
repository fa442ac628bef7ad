-- Replies with the digests after ARGV[2], up to ARGV[3] of them, between spaces.
return table.concat(redis.call('ZRANGEBYLEX', KEYS[1], '(' .. ARGV[2], '+', 'LIMIT', '0', ARGV[3]), ' ')
