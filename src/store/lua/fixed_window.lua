-- A count whose TTL is the rest of its window. A window of 0 is the UTC calendar month.
-- After a grant it is "USED+GRANTED".

-- luacheck: read globals redis call floor max min now digits read_numbers, globals algorithms

-- Counts years from 1 March, so that a leap day comes last.
local function days_left_in_month(day)
    local of_era = (day + 719468) % 146097
    local leap_days = floor(of_era / 1460) - floor(of_era / 36524) + floor(of_era / 146096)
    local year = floor((of_era - leap_days) / 365)
    local of_year = of_era - (365 * year + floor(year / 4) - floor(year / 100))
    local month = floor((5 * of_year + 2) / 153)
    if month < 11 then
        return floor((153 * (month + 1) + 2) / 5) - of_year
    end
    local leap = (year + 1) % 4 == 0 and ((year + 1) % 100 ~= 0 or year + 1 == 400)
    return (leap and 366 or 365) - of_year
end

algorithms['fixed-window'] = function(key, quota, window, cost, aligned)
    local span = window
    if window == 0 then
        span = days_left_in_month(floor(now / 86400000)) * 86400000 - now % 86400000
    elseif aligned == 1 then
        span = window - now % window
    end

    -- A key outlives its window by one millisecond, in which its TTL is 0.
    local ttl = call('PTTL', key)
    local used, reset, granted = 0, 0, nil
    if ttl > 0 or ttl == -1 then
        used, granted = read_numbers(key, '^(%d+)%+?(%d*)$')
        used, quota = used or 0, quota + (granted or 0)
        reset = ttl > 0 and min(ttl, span) or span
    end

    local function charge()
        if ttl == 0 then
            call('SET', key, digits(cost), 'PX', digits(span))
        elseif granted then
            call('SET', key, digits(used + cost) .. '+' .. digits(granted), 'PX', digits(reset))
        else
            call('INCRBY', key, digits(cost))
            if ttl < 0 and redis.REDIS_VERSION_NUM then
                call('PEXPIRE', key, digits(span), 'NX')
            elseif ttl < 0 or ttl > span then
                call('PEXPIRE', key, digits(span))
            end
        end
        return max(quota - used - cost, 0), reset > 0 and reset or span
    end
    return used + cost > quota and reset or 0, max(quota - used, 0), reset, charge, 0, granted
end
