-- Replies with 'REGION AGE TEXT' for each report, between form feeds. Reports older than a day are dropped.
local reports, fields = {}, redis.call('HGETALL', KEYS[1])
for i = 1, #fields, 2 do
  local posted, text = fields[i + 1]:match('^(%d+) (.*)$')
  local age_millis = posted and math.floor(now / 1000) - posted
  if age_millis and age_millis < 86400000 then
    reports[#reports + 1] = fields[i] .. string.format(' %d ', math.max(0, age_millis)) .. text
  else
    redis.call('HDEL', KEYS[1], fields[i])
  end
end
return table.concat(reports, '\f')
