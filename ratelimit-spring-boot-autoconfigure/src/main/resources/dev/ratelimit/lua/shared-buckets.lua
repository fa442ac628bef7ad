-- Stands in for commands.lua when every command acquires from one token bucket and its fair shares. All callers meet
-- on those two keys, so this is what bounds such a rule's throughput. The bucket's readings are left to SharedBucketBatch.
-- ARGV[2] lists the commands: the bucket's key, which the key of its shares follows; the amount; the member; the limit.
-- Replies with the time, and for each command whether it was served, the bucket, and the shares' wait and life.
local commands, call, tokens, shares = ARGV[2], redis.call, token_bucket(), fair_rate()
local stored, states, lives, replies = call('MGET', unpack(KEYS)), {}, {}, { pack('>d', now) }
local m = { algorithm = tokens }

local function serve(key, amount)
  local whole, part = states[key], states[key + 1]
  tokens.advance(whole, m)
  shares.advance(part, m)
  shares.follow(part, m, whole)
  local wait = shares.wait_for(part, m, amount)
  local served = wait == 0 and whole.used + amount <= m.burst
  if served then
    shares.charge(part, m, amount)
    tokens.charge(whole, m, amount)
    lives[key] = min(CEILING, whole.at - now + whole.used * m.period / m.count)
  end
  local life = shares.until_whole(part, m)
  if served or part.news then lives[key + 1] = life end
  replies[#replies + 1] = pack('>Bdddddd', served and 1 or 0, whole.used, whole.progress, whole.at, whole.since, wait, life)
end

for key = 1, #KEYS, 2 do
  states[key], states[key + 1] = tokens.load(stored[key]), shares.load(stored[key + 1])
  states[key].bucket = m
end
for from = 1, #commands, 42 do
  local key, amount
  key, amount, m.max_wait, m.count, m.burst, m.period = read('>Hddddd', commands, from)
  if not pcall(serve, key, amount) then
    -- Only damaged shares get here. They are dropped, and the bucket still keeps the total.
    states[key + 1] = shares.load(false)
    serve(key, amount)
  end
end
for key, life in pairs(lives) do
  call('SET', KEYS[key], (key % 2 == 1 and tokens or shares).dump(states[key]), 'EX', expiry_after(life))
end
return table.concat(replies)
