-- Gives one counter more units, and tells what it holds. With 0 units it writes nothing.
-- It follows the prelude and fixed_window.lua; its twins are the `grant` functions in algorithms/.
--   KEYS   the counter
--   ARGV   ALGORITHM QUOTA WINDOW UNITS EXTRA
--   reply  the units used, those granted in this window, and those given now

-- luacheck: read globals KEYS ARGV call now min digits divide_up algorithms
-- luacheck: read globals read_numbers read_bucket write_bucket

local key, name = KEYS[1], ARGV[1]
local quota, window, units, extra = ARGV[2] + 0, ARGV[3] + 0, ARGV[4] + 0, ARGV[5] + 0

if name == 'fixed-window' then
    local _, _, reset, charge = algorithms[name](key, quota, window, 0, extra)
    if units > 0 then
        _, reset = charge()
    elseif reset == 0 then
        return {0, 0, 0}
    end
    local used, granted = read_numbers(key, '^(%d+)%+?(%d*)$')
    granted = (granted or 0) + units
    if units > 0 then
        call('SET', key, digits(used) .. '+' .. digits(granted), 'PX', digits(reset))
    end
    return {used, granted, units}
end

if name == 'sliding-log' then
    local used = call('ZCOUNT', key, '(' .. digits(now - window), '+inf')
    local given = min(units, used)
    for _, member in ipairs(given > 0 and call('ZRANGE', key, -used, given - used - 1) or {}) do
        call('ZREM', key, member)
    end
    return {used - given, 0, given}
end

if name == 'sliding-counter' then
    local start = now - now % window
    local left = start + window - now
    local stamp, previous, current = read_numbers(key, '^(%d+):(%d+):(%d+)$')
    if not stamp or stamp < start then
        previous, current = stamp == start - window and current or 0, 0
    end
    local carried = divide_up(previous * left, window)
    local given = min(units, current + carried)
    if given > 0 then
        local used = current + carried - given
        previous = given > current and math.floor(used * window / left) or previous
        local text = digits(start) .. ':' .. digits(previous) .. ':'
        call('SET', key, text .. digits(current - min(given, current)), 'PX', digits(left + window))
    end
    return {current + carried - given, 0, given}
end

local level = read_bucket(key, quota)
local used = divide_up(level, window)
local given = min(units, used)
if given > 0 and given == used then
    call('PEXPIRE', key, 0)
elseif given > 0 then
    write_bucket(key, quota, level - given * window)
end
return {used - given, 0, given}
