-- Replies with 1 if this server has KEYS[2], which it first writes if ARGV[2] says so. KEYS[1] is there for a proxy to route by.
if ARGV[2] == 'write' then redis.call('SET', KEYS[2], '1', 'EX', '10') end
return redis.call('GET', KEYS[2]) or '0'
