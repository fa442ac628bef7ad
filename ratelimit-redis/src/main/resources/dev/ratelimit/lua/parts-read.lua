-- Replies with the members of a set of parts-add.lua whose listing has not ended, one to a line.
return table.concat(redis.call('ZRANGEBYSCORE', KEYS[1], string.format('%d', math.floor(now / 1000000)), '+inf'), '\n')
