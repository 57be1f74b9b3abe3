-- Sets one manual ban or allow entry, and drops those that have ended. The set gets no TTL, so that
-- no volatile policy evicts it.
--   KEYS   the sorted set
--   ARGV   the member, how many milliseconds it is to last, how many there may be
--   reply  its end, or 0 if there are too many

-- luacheck: read globals redis KEYS ARGV

if not redis.REDIS_VERSION_NUM then
    redis.replicate_commands()
end

local function digits(number)
    return string.format('%.0f', number)
end

local call, key, member = redis.call, KEYS[1], ARGV[1]
local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local ends = now + ARGV[2]

call('ZADD', key, digits(ends), member)
call('ZREMRANGEBYSCORE', key, '-inf', digits(now))
if call('ZCOUNT', key, '-inf', '+inf') > tonumber(ARGV[3]) then
    call('ZREM', key, member)
    return 0
end
return ends
