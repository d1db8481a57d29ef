# Daemons on several hosts, with a Redis primary and two replicas under three Sentinels. Any one
# host can fail and no lease is lost. Each commit waits for one replica.
#
# With a single replica, commits wait for none, and losing the leader together with the primary
# costs a grace period, in which holders reclaim their locks. With two replicas, a leader also goes
# on while the Sentinels are down, but no standby can take over then.
#
# Holders with the default TTL of 60s ride out 40s, which covers a failover with Sentinel's default
# down-after-milliseconds. After the very first start, run `picket init` once.
listen: 0.0.0.0:7440
http: 127.0.0.1:7441

redis:
  sentinels: # any others are learned from these
    - sentinel-1.internal:26379
    - sentinel-2.internal:26379
    - sentinel-3.internal:26379
  primary_name: mymaster
  username: picket # see redis.acl
  password_file: redis.secret
  sentinel_password_file: sentinel.secret

users:
  - name: checkout
    secret_file: checkout.secret
    prefixes: ["stock:", "order:"]
