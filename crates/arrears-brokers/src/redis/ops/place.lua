-- Sets a group's position only if it is still the expected one. WATCH would not notice a member's read.
-- KEYS: the stream. ARGV: the group, the expected id, and the rest of XGROUP SETID.
for _, fields in ipairs(redis.call('XINFO', 'GROUPS', KEYS[1])) do
  local group = {}
  for index = 1, #fields, 2 do group[fields[index]] = fields[index + 1] end
  if group['name'] == ARGV[1] and group['last-delivered-id'] == ARGV[2] then
    redis.call('XGROUP', 'SETID', KEYS[1], ARGV[1], unpack(ARGV, 3))
    return 1
  end
end
return 0
