-- Each key is a hash of the nodes' summaries of one rule and slot. ARGV: the time, the node, and for each key a summary and its seconds.
for i, key in ipairs(KEYS) do
  redis.call('HSET', key, ARGV[2], ARGV[2 * i + 1])
  redis.call('EXPIRE', key, ARGV[2 * i + 2])
end
return 'ok'
