# Daemons on several hosts, with one Redis. Give each host this file: one daemon leads, and another
# takes over, with every lease, about a second after it fails. While Redis is down, nothing is
# granted or renewed.
#
# If Redis restarts empty, the leader rewrites it from memory. If both are lost together, there is a
# grace period, unless Redis runs with `appendonly yes` and `appendfsync always`.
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
