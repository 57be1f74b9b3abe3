-- Runs the product's script, unchanged, at the time in ARGV[1] and as the major version of Redis in
-- ARGV[2]. The data is in the real server, but keys expire by the given clock.

-- luacheck: read globals redis KEYS ARGV, no unused, no redefined

local real, clock, version = redis.call, tonumber(ARGV[1]), tonumber(ARGV[2])
local ARGV = {unpack(ARGV, 3)}
local fakes, written = {}, false

local function deadline(key)
    return tonumber(real('HGET', 'deadlines', key))
end

local function drop(key)
    real('DEL', key)
    real('HDEL', 'deadlines', key)
end

function fakes.TIME()
    return {string.format('%d', math.floor(clock / 1000)), tostring(clock % 1000 * 1000 + 999)}
end

function fakes.PTTL(key)
    return deadline(key) and deadline(key) - clock or real('PTTL', key)
end

function fakes.PEXPIRE(key, ms, option)
    assert(ms:match('^%d+$'), 'not an integer')
    assert(not option or option == 'NX' and version >= 7, 'no such option')
    if real('EXISTS', key) == 0 or option and deadline(key) then
        return 0
    elseif ms == '0' then
        drop(key)
    else
        real('HSET', 'deadlines', key, string.format('%.0f', clock + ms))
    end
    return 1
end

function fakes.SET(key, value, option, ms)
    assert(option == 'PX' and ms ~= '0', 'invalid expire time')
    real('SET', key, value)
    fakes.PEXPIRE(key, ms)
end

local redis = setmetatable({}, {__index = redis})
redis.REDIS_VERSION_NUM = version >= 7 and version * 65536

function redis.call(command, ...)
    assert(written or command ~= 'ZREMRANGEBYSCORE', 'a full Redis would allow this first write')
    written = written or command == 'INCRBY' or command == 'ZADD' or command == 'SET'
    if fakes[command] then
        return fakes[command](...)
    end
    return real(command, ...)
end

for _, key in ipairs(KEYS) do
    if clock > (deadline(key) or clock) then
        drop(key)
    end
end

local reply = (function()
-- THE SCRIPT
end)()

for _, key in ipairs(KEYS) do
    assert(real('EXISTS', key) == 0 or deadline(key), 'a key has no TTL')
end
return reply
