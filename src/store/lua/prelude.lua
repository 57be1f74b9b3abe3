-- This file, the algorithms and decide.lua are joined into one script, in that order.
--
-- An algorithm is a function of (key, quota, window, cost, extra) that only reads. It returns
--   wait       milliseconds until the cost would fit; 0 if it does
--   remaining  units left
--   reset      milliseconds until the quota is whole
--   charge     a function that spends the cost, sets the TTL, and returns remaining and reset anew
--   delay      milliseconds until the request's turn; only a leaky bucket has one
-- The first write of `charge` must be INCRBY, ZADD or SET. A full Redis refuses those, but lets a
-- script that has begun with any other write run on and use more memory.

-- luacheck: read globals redis, no unused

-- Before Redis 5, a script must ask before it may write after reading the clock.
if not redis.REDIS_VERSION_NUM then
    redis.replicate_commands()
end

local call, floor, max, min = redis.call, math.floor, math.max, math.min
local time = call('TIME')
local now = time[1] * 1000 + floor(time[2] / 1000)
local algorithms = {}

-- Lua and some versions of Redis would write a large number with an exponent.
local written = {}
local function digits(number)
    written[number] = written[number] or string.format('%.0f', number)
    return written[number]
end

local function divide_up(a, b)
    return math.ceil(a / b)
end

-- The numbers in a key's text, or nothing if there is no such key.
local function read_numbers(key, pattern)
    local text = call('GET', key)
    if not text then
        return
    end
    local a, b, c = string.match(text, pattern)
    if not a then
        error('WRONGTYPE the key holds text that is not a count')
    end
    return tonumber(a), b and tonumber(b), c and tonumber(c)
end

-- Both buckets keep "LEVEL:TIME". The level is in 1/window of a unit, and falls by the quota each
-- millisecond, so there is nothing to round.
local function read_bucket(key, quota)
    local level, stamp = read_numbers(key, '^(%d+):(%d+)$')
    return level and max(level - max(now - stamp, 0) * quota, 0) or 0
end

local function write_bucket(key, quota, level)
    local reset = divide_up(level, quota)
    call('SET', key, digits(level) .. ':' .. digits(now), 'PX', digits(reset))
    return reset
end
