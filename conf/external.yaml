# Daemons on several hosts, with one Redis. Give each host this file: one daemon leads, and another
# takes over, with every lease, about a second after it fails at the latest. Any of them serves
# clients. While Redis is down, nothing is granted or renewed.
#
# If Redis restarts empty, the leader rewrites it from memory, provided that it is back within
# lease.max_ttl and the standbys answer. If the leader and Redis fail together, there is a grace
# period, in which holders reclaim their locks and nothing new is granted. A standby avoids that if
# Redis runs with `appendonly yes` and `appendfsync always`, and this user may run CONFIG GET.
#
# After the very first start, run `picket init` once, or wait out one grace period.
listen: 0.0.0.0:7440
http: 127.0.0.1:7441

redis:
  url: redis://redis.internal:6379/0
  username: picket # see redis.acl
  password_file: redis.secret

users:
  - name: checkout
    secret_file: checkout.secret
    prefixes: ["stock:", "order:"]
  - name: operator
    secret_file: operator.secret
    admin: true
