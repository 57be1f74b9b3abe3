-- Adds a writer's rows of usage, each once; store/usage/usage.h explains the mark.
--   KEYS   the writer's mark, then the day's hash for each row
--   ARGV   the number of the first row; "oldest", "last" or "-"; how long keys last, in
--          milliseconds; then two for each row: its field, and "ADMITTED REFUSED COST NAME"
--   reply  the mark
-- Nothing undoes a script that fails. So all reads come first, and each kind of write is tried
-- before a figure changes.

-- luacheck: read globals redis KEYS ARGV

local call, first, role, life = redis.call, tonumber(ARGV[1]), ARGV[2], ARGV[3]
local mark = tonumber(call('GET', KEYS[1]) or 0)
local after = first + #KEYS - 1

if mark < first and role ~= 'oldest' then
    return mark
elseif role == 'last' then
    call('PEXPIRE', KEYS[1], 0)
end
if mark >= after then
    return mark
end

local sums = {}
for row = math.max(mark - first, 0) + 1, #KEYS - 1 do
    local key, field = KEYS[row + 1], ARGV[2 * row + 2]
    sums[key] = sums[key] or {}
    local sum = sums[key][field]
    if not sum then
        sum = {string.match(call('HGET', key, field) or '0 0 0 ', '^(%d+) (%d+) (%d+) ')}
        if #sum == 0 then
            return {err = 'WRONGTYPE ' .. key .. ' holds text that is not usage under ' .. field}
        end
        sums[key][field] = sum
    end
    local added = {string.match(ARGV[2 * row + 3], '^(%d+) (%d+) (%d+) (.*)$')}
    for i = 1, 3 do
        sum[i] = string.format('%.0f', math.min(sum[i] + added[i], 2 ^ 52))
    end
    sum[4] = added[4]
end

call('SET', KEYS[1], string.format('%.0f', mark), 'PX', life)
call('PEXPIRE', KEYS[1], life)
for key, fields in pairs(sums) do
    for field, sum in pairs(fields) do
        call('HSET', key, field, table.concat(sum, ' '))
    end
    call('PEXPIRE', key, life)
end
-- The mark outlasts the days, so that no policy which evicts by TTL takes it first.
call('SET', KEYS[1], string.format('%.0f', after), 'PX', string.format('%.0f', life + 1000))
return after
