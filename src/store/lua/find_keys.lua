-- Looks up API keys. With no digest it only tells whether anything has changed.
--   KEYS   the digests, the plans, the version
--   ARGV   the digests that are sought
--   reply  the version, how many keys there are, then a record and a plan for each; '' for none

-- luacheck: read globals redis KEYS ARGV unpack

local call = redis.call
local reply = {call('GET', KEYS[3]) or '', tostring(call('HLEN', KEYS[1]))}
local records = #ARGV > 0 and call('HMGET', KEYS[1], unpack(ARGV)) or {}

for i = 1, #ARGV do
    local name = records[i] and records[i]:match('^%d+ (.+)')
    reply[2 * i + 1] = records[i] or ''
    reply[2 * i + 2] = name and call('HGET', KEYS[2], name:lower()) or ''
end
return reply
