-- Replies with the summary, or stores one. ARGV: the time, then to store: the text and its lifetime in milliseconds.
if #ARGV == 1 then return redis.call('GET', KEYS[1]) or '' end
redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
return ''
