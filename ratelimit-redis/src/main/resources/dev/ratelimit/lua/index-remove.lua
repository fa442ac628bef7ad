-- Takes the digests from ARGV[2] on out of both sets of index-add.lua.
redis.call('ZREM', KEYS[1], unpack(ARGV, 2))
redis.call('ZREM', KEYS[2], unpack(ARGV, 2))
return 'ok'
