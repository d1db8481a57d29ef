-- Picket's token check for Redis. See picket-fencing(7).
--
--   KEYS: FENCE [KEY...]    ARGV: TOKEN [COMMAND [ARGUMENT...]]
--
-- Stamps FENCE with TOKEN, then runs COMMAND KEY... ARGUMENT... and returns its reply. A token below
-- the highest one seen gets the error STALE, and nothing runs. Read through it as well as write:
--
--   redis-cli --eval redis.lua '{88231}:fence' '{88231}:qty' , "$PICKET_TOKEN" GET
--   redis-cli --eval redis.lua '{88231}:fence' '{88231}:qty' , "$PICKET_TOKEN" SET 41

local fence, token, command = KEYS[1], ARGV[1], ARGV[2]

if not fence or not string.match(token or '', '^[1-9]%d*$') or tonumber(token) >= 2 ^ 53 then
    return redis.error_reply('ERR not a fencing token: pass a fence key, then the token in digits')
end

if tonumber(token) < tonumber(redis.call('GET', fence) or 0) then
    return redis.error_reply('STALE stale fencing token')
end

-- Lua compares these numbers exactly but prints only 14 digits, so the string is what is stored.
redis.call('SET', fence, token)

if not command then
    return redis.status_reply('OK')
end

local words = {command, unpack(KEYS, 2)}
for i = 3, #ARGV do
    words[#words + 1] = ARGV[i]
end
return redis.call(unpack(words))
