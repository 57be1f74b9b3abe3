-- Gives Redis's time, which proxies pass only inside a script with a key, and drops the entries
-- that have ended. A server that takes no writes still answers.
--   KEYS   the sorted set of manual bans and allow entries
-- Version 0.1.0 gave that set a TTL, by which volatile-ttl would evict it first. This moves such a
-- TTL out of reach, since the ACL of that version has no PERSIST.

-- luacheck: read globals redis KEYS

if not redis.REDIS_VERSION_NUM then
    redis.replicate_commands()
end

local time, ttl = redis.call('TIME'), redis.call('PTTL', KEYS[1])
if ttl ~= -2 then
    redis.pcall('ZREMRANGEBYSCORE', KEYS[1], '-inf', time[1] .. '000')
end
if ttl > 0 and ttl < 2 ^ 50 then
    redis.pcall('PEXPIRE', KEYS[1], '4000000000000000')
end
return time
