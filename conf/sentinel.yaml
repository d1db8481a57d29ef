# Daemons on several hosts, with a Redis primary and two replicas under three Sentinels. Any one
# host can fail and no lease is lost. Each commit waits for one replica.
#
# With a single replica, commits wait for none, and losing the leader together with the primary
# costs a grace period. With a single Sentinel, nothing is granted while it is down.
listen: 0.0.0.0:7440
http: 127.0.0.1:7441

redis:
  sentinels:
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
