-- Replies with the nodes whose heartbeat has not run out, between spaces.
return table.concat(redis.call('ZRANGEBYSCORE', KEYS[1], string.format('(%d', math.floor(now / 1000)), '+inf'), ' ')
