# Daemons on several hosts, with a Redis Cluster. A namespace lives in one slot, and the daemon
# follows it through failovers and migrations. Give that shard two replicas. After the very first
# start, run `picket init` once.
#
# To go beyond one leader's throughput, run more groups of daemons, each with its own namespace.
# All users of one lock must then go to the same group.
listen: 0.0.0.0:7440
http: 127.0.0.1:7441

redis:
  url: # any nodes; one that answers is enough to find the rest
    - redis://redis-1.internal:6379
    - redis://redis-2.internal:6379
    - redis://redis-3.internal:6379
  namespace: orders
  username: picket # see redis.acl
  password_file: redis.secret

users:
  - name: checkout
    secret_file: checkout.secret
    prefixes: ["order:"]
