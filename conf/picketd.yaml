# picketd's configuration. As it stands, this file only repeats the defaults: one daemon on
# loopback, with a Redis of its own. picketd.yaml(5) is the reference, and picket-guarantees(7)
# defines the terms.
#
# Check an edit with `picketd -c FILE --check`. Relative paths start from this file's directory.
# SIGHUP applies the settings marked [reload]; the others need a restart, which loses no lease.
# Variables such as PICKETD_LISTEN and PICKETD_REDIS_URL override this file.

# Where clients connect: host:port, [::1]:port or unix:/path, or a list of them. Any address beyond
# loopback needs two choices below: who may connect (users or allow_anonymous), and where the locks
# live (redis.url, redis.sentinels or redis.private). The first start then looks like a loss of all
# data, so nothing is granted for a grace period of about a minute; `picket init` ends that.
listen: 127.0.0.1:7440

# Where standbys reach this daemon while it leads, and where they send clients if they cannot. By
# default it follows listen, with this host's name for a wildcard. Set it if they come through NAT,
# or clients check another name with TLS. It must lead to this daemon alone, not to a balancer.
#advertise: lock-1.internal:7440

# [reload] Load balancers that say whose connection they pass on, as addresses or ranges. These must
# start each connection with a PROXY header, version 1 or 2, and nobody else may. They can claim any
# client's address, so keep the ranges narrow. haproxy.cfg is among the samples.
#trusted_proxies: [10.0.0.0/24, "fd00::7"]

# Serves /metrics, /healthz, /readyz and /leader, with no TLS or password. No lock name is shown.
#http: 127.0.0.1:7441

# Serves the web page and the HTTP API. Users, TLS and the rule for addresses beyond loopback are
# those of listen.
#web: 127.0.0.1:7442

# [reload] The names by which browsers reach web, if it lets in anonymous clients. IP addresses,
# localhost and the hosts of web and advertise always work. Other names could be another site's.
#web_hosts: [picket.example.com]

# One directory for each daemon, on a disk that survives a reboot. It holds the private Redis's
# data, and the state file by which the daemon notices that a Redis has lost writes. A new or copied
# one can cost a grace period. Default: the one that systemd provides, else ~/.local/state/picket.
#state_dir: /var/lib/picket

redis:
  # With neither url nor sentinels, the daemon runs a private Redis that syncs every write. Locks
  # then outlive crashes and reboots, but there can be no standby, and two such daemons know nothing
  # of each other's locks. To accept that while listening beyond loopback, say so:
  #private: true

  # An external Redis, or any nodes of a Redis Cluster: redis://, rediss:// (TLS) or unix://, or a
  # list. Daemons with the same Redis and namespace elect one leader; the rest stand by. Outside a
  # cluster, most of a list must be up and agree on the primary, so a list of two needs both.
  #url: redis://127.0.0.1:6379

  # Instead of url. The daemon learns the other Sentinels from these, and follows a majority of all.
  #sentinels: [sentinel-1.internal:26379, sentinel-2.internal:26379, sentinel-3.internal:26379]
  #primary_name: mymaster

  # Namespaces, like databases, are independent: each has its own leader, locks and tokens. Moving a
  # daemon to another one therefore leaves its leases behind, and costs a grace period.
  namespace: default
  #database: 0

  # How many replicas must have each write before clients hear of it. "auto" means a majority
  # once there are three Redis nodes. With more than are alive, nothing is granted. With fewer than
  # a majority, losing the leader and the primary together costs a grace period.
  replica_acks: auto

  # The longest that a leader can go on using a primary that was replaced. A grace period lasts
  # twice this beyond max_ttl. Default: 3s, or 8s if url has a host name, because of DNS caches.
  # Raise it if that name can lead to the old primary for more than 5s after it was moved.
  #switchover_time: 3s

  # [reload] redis.acl, among the samples, has the least that this user needs.
  #username: picket
  #password_file: redis.secret
  #sentinel_username: picket
  #sentinel_password_file: sentinel.secret

  # TLS to Sentinels and to the nodes that they name. rediss:// or any setting below implies it.
  #tls: true

  # The name that the certificate of every node and Sentinel must bear, instead of its host.
  #tls_server_name: cache.internal

  # [reload] Whom to trust instead of the system's authorities, and a certificate for a Redis that
  # asks for one. Host names are always verified.
  #ca_file: redis-ca.pem
  #cert_file: redis-client.pem
  #key_file: redis-client.key

lease:
  # The time to live of a lease whose request names none: how long a dead holder blocks others.
  # Default: 30s on the private Redis, and 60s on an external one, so that holders outlast a
  # failover; or max_ttl if that is shorter.
  #default_ttl: 30s

  # The longest ttl that a client can ask for; longer work renews. If no daemon can prove that it
  # has every lease, nothing is granted for about this long, while holders reclaim theirs.
  max_ttl: 60s

  # [reload] The longest pin or minimum hold, which keep a lock taken with no renewal. 0 forbids both.
  max_pin: 7d

# [reload] With users, every client must authenticate. Removing one ends its access at once. A
# secret is one line, such as the output of `openssl rand -hex 32`; keep its file from other users.
#users:
  #- name: checkout
    #secret_file: checkout.secret
    # The starts of the lock names that it may use or see. Leave this out to allow every name.
    #prefixes: ["stock:", "order:"]
    # An admin can also revoke locks, release other users' leases and end a grace period.
    #admin: false
    # Its share of limits.leases and limits.waiters. Without these, it can use up either.
    #max_leases: 100000
    #max_waiters: 10000

# [reload] Lets in clients that have not authenticated, even with users or beyond loopback. They
# can use every name, and if there are no users at all, revoke any lock.
allow_anonymous: false

# [reload] With a certificate, clients must speak TLS over TCP. Without one, their secrets and tokens
# cross the network in the clear. Links between daemons are always encrypted.
tls:
  #cert_file: server.pem
  #key_file: server.key

  # Admits only clients with a certificate from this authority. Users still authenticate.
  #client_ca_file: clients-ca.pem

# [reload] Beyond these, new requests are refused at once; what is already there stays.
limits:
  # Each takes a file descriptor, so the process's limit on those must be higher.
  connections: 10000

  # Each takes memory in the daemon and in Redis, and time at a restart or a takeover.
  leases: 2000000

  # Requests that wait, over all locks.
  waiters: 200000

  # For the daemon and its private Redis together. Past it, nothing new is granted, while renewals
  # and releases go on. Default: from the host's, the cgroup's or the process's limit.
  #memory: 1GiB

# [reload] The log goes to standard error.
log:
  # error, warning, info or debug. A lease that expires unreleased is a warning.
  level: info

  # text, or json for one object a line.
  format: text

  # One JSON line for every grant and every ending. It grows until you rotate it; SIGHUP reopens it.
  #audit_file: /var/log/picket/audit.jsonl
