-- Replies with the fields and values of the overrides in format 1, each on a line.
return table.concat(redis.call('HGETALL', KEYS[1]), '\n')
