-- Decides one or more requests, in order. For each it checks every counter, then charges all or
-- none. A limit in watch mode stops only its own counters.
--   KEYS   one for each counter
--   ARGV   one for each: "ALGORITHM ROLE QUOTA WINDOW COST EXTRA", and "+" if the next counter
--          belongs to the same request, or "&" if also to the same watching limit
--   reply  the time, then four for each: wait, remaining, reset, delay. A request that has a key
--          of the wrong type gets -1 for all
-- The role is enforce, watch, or force, which is charged with room or without. Check, watch-check
-- and force-check are those without the charge. Peek writes nothing at all, and gives the units
-- that were granted in place of the delay.

-- luacheck: read globals KEYS ARGV call now digits algorithms

local reply, charges, delays, lifetimes, limit_over = {now}, {}, {}, {}, {}

-- Most counters of a call have the same terms, which are read once.
local terms_of = setmetatable({}, {__index = function(known, text)
    local name, role, quota, window, cost, extra, more =
        string.match(text, '^(%S+) (%S+) (%d+) (%d+) (%d+) (%d+)([+&]?)$')
    known[text] = {algorithm = algorithms[name], role = role, quota = quota + 0,
                   window = window + 0, cost = cost + 0, extra = extra + 0, more = more ~= '',
                   same_limit = more == '&'}
    return known[text]
end})

local function decide(first, last)
    local enforced_fit, all_fit, limit = true, true, first

    for i = first, last do
        local terms, at = terms_of[ARGV[i]], 4 * i - 2
        local role = terms.role
        local wait, remaining, reset, charge, delay, granted =
            terms.algorithm(KEYS[i], terms.quota, terms.window, terms.cost, terms.extra)
        if role == 'force' or role == 'force-check' then
            wait = 0
        elseif wait > 0 then
            enforced_fit = enforced_fit and role ~= 'enforce' and role ~= 'check'
            all_fit = false
            limit_over[limit] = true
        end
        reply[at] = wait
        reply[at + 1] = remaining
        reply[at + 2] = reset
        reply[at + 3] = role == 'peek' and granted or 0
        charges[i - first + 1], delays[i - first + 1] = charge, delay or 0
        limit = terms.same_limit and limit or i + 1
    end

    limit = first
    for i = first, last do
        local terms, at = terms_of[ARGV[i]], 4 * i - 2
        local role = terms.role
        if enforced_fit and (role == 'enforce' or role == 'watch' and not limit_over[limit])
            or role == 'force' then
            reply[at + 1], reply[at + 2] = charges[i - first + 1]()
            reply[at + 3] = delays[i - first + 1]
            if lifetimes[KEYS[i]] then
                lifetimes[KEYS[i]] = nil
            end
        elseif not all_fit and role ~= 'peek' then
            lifetimes[KEYS[i]] = reply[at + 2]
        end
        limit = terms.same_limit and limit or i + 1
    end
end

local first = 1
for last = 1, #ARGV do
    if not terms_of[ARGV[last]].more then
        local decided, failure = pcall(decide, first, last)
        if not decided then
            failure = type(failure) == 'table' and failure.err or failure
            if not string.find(failure, 'WRONGTYPE') then
                return {err = failure}
            end
            for at = 4 * first - 2, 4 * last + 1 do
                reply[at] = -1
            end
        end
        first = last + 1
    end
end

-- A key lives until its quota is whole. Mend a TTL that is missing, or that an edited rate has
-- made wrong; and do it last, as it must not be the script's first write.
for key, lifetime in pairs(lifetimes) do
    local ttl = call('PTTL', key)
    if ttl ~= -2 and ttl ~= lifetime then
        call('PEXPIRE', key, digits(lifetime))
    end
end
return reply
