-- Stands in for commands.lua when every command acquires from one token bucket and its fair shares. All callers meet
-- on those two keys, so this is what bounds such a rule's throughput. The bucket's readings are left to SharedBucketBatch.
-- ARGV[2] lists the commands: the bucket's key, which the key of its shares follows; the amount; the member; the limit.
-- Replies with the time, and for each command whether it was served, the bucket, and the shares' wait and life.
local commands, call, tokens, shares = ARGV[2], redis.call, token_bucket(), fair_rate()
local stored, states, changed, lives, replies = call('MGET', unpack(KEYS)), {}, {}, {}, { pack('>d', now) }
local m = { algorithm = tokens }

local function latest(key, algorithm) return algorithm.load(changed[key] and algorithm.dump(changed[key]) or stored[key]) end

local function serve(key, amount)
  local whole = states[key]
  -- As in commands.lua, another limit starts from the last change.
  if not whole or whole.count ~= m.count or whole.burst ~= m.burst then
    whole = latest(key, tokens)
    whole.bucket, whole.count, whole.burst = m, m.count, m.burst
    tokens.advance(whole, m)
    states[key], states[key + 1] = whole, latest(key + 1, shares)
  end
  local part = states[key + 1]
  shares.advance(part, m)
  shares.follow(part, m, whole)
  local wait = shares.wait_for(part, m, amount)
  local served = wait == 0 and whole.used + amount <= m.burst
  if served then
    shares.charge(part, m, amount)
    tokens.charge(whole, m, amount)
    changed[key], lives[key] = whole, min(CEILING, whole.at - now + whole.used * m.period / m.count)
  end
  local life = shares.until_whole(part, m)
  if served or part.dirty then changed[key + 1], lives[key + 1] = part, life end
  replies[#replies + 1] = pack('>Bdddddd', served and 1 or 0, whole.used, whole.progress, whole.at, whole.since, wait, life)
end

for from = 1, #commands, 42 do
  local key, amount
  key, amount, m.max_wait, m.count, m.burst, m.period = read('>Hddddd', commands, from)
  if not pcall(serve, key, amount) then
    -- Only damaged shares get here. They are dropped, and the bucket still keeps the total.
    states[key], changed[key + 1], stored[key + 1] = nil, nil, false
    serve(key, amount)
  end
end
for key, s in pairs(changed) do
  call('SET', KEYS[key], (key % 2 == 1 and tokens or shares).dump(s), 'EX', expiry_after(lives[key]))
end
return table.concat(replies)
