-- Changes API keys and plans in one step, and has the gateways notice.
--   KEYS   the digests, the plans, the version
--   ARGV   the new version, then four for each change: HSET or HDEL, 1 or 2 for the hash, a field
--          and its value
--   reply  how many keys were added or removed

-- luacheck: read globals redis KEYS ARGV

local count = 0

for i = 2, #ARGV, 4 do
    local hash = KEYS[tonumber(ARGV[i + 1])]
    local done = ARGV[i] == 'HSET' and redis.call('HSET', hash, ARGV[i + 2], ARGV[i + 3])
        or redis.call('HDEL', hash, ARGV[i + 2])
    count = count + (hash == KEYS[1] and done or 0)
end
redis.call('SET', KEYS[3], ARGV[1])
return count
