# A managed Redis, whose host name moves to a new primary in a failover, with TLS on both sides of
# the daemon. Name the provider's primary endpoint, never a reader's. CONFIG is not needed.
#
# The name may lead to the old primary for 5s after a failover. If your resolvers cache it for
# longer, raise redis.switchover_time. Losing the leader during a failover costs a grace period, in
# which holders reclaim their locks. After the very first start, run `picket init` once.
listen: 0.0.0.0:7440
advertise: lock-1.internal:7440 # each daemon's own; it must be a name in server.pem
http: 127.0.0.1:7441

redis:
  url: rediss://primary.cache.example.com:6380
  username: picket # see redis.acl
  password_file: redis.secret
  ca_file: redis-ca.pem # leave it out if a public authority signed the provider's certificate

tls:
  cert_file: server.pem
  key_file: server.key

users:
  - name: checkout
    secret_file: checkout.secret
    prefixes: ["stock:", "order:"]

log:
  format: json
