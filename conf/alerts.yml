# Alert rules for Prometheus. Set `http` in picketd.yaml, list this file under rule_files, and give
# the daemons of each namespace a scrape job of their own, named "picket" or "picket-SOMETHING":
#
#   scrape_configs:
#     - job_name: picket
#       static_configs:
#         - targets: [lock-1.internal:7441, lock-2.internal:7441]
#
# picketd(8) has a troubleshooting table.

groups:
  - name: picket
    rules:
      - alert: PicketLockLost
        expr: increase(picket_lock_lost_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A lease on {{ $labels.instance }} ended without a release.
          description: >-
            Its holder may have gone on working without the lock. The daemon's log names the lock
            and the holder; `picket history NAME` shows how the lease ended.

      - alert: PicketTimeoutsRising
        expr: |
          sum by (job) (rate(picket_lock_acquire_timeout_total[5m]))
            / sum by (job) (rate(picket_lock_acquire_total[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.job }}'s requests time out."
          description: "`picket top` shows the most contended locks and their holders."

      # Pins do not count. Raise these two bounds if you hold a lock for long on purpose, as an
      # elected leader does while its rivals wait.
      - alert: PicketLongHolds
        expr: max by (job) (picket_oldest_holder_seconds) > 300
        labels: {severity: info}
        annotations:
          summary: A lock of {{ $labels.job }} has been held for over five minutes.
          description: "`picket top` shows the longest holders; max_hold= bounds a lease."

      - alert: PicketLongWaits
        expr: max by (job) (picket_oldest_waiter_seconds) > 300
        labels: {severity: warning}
        annotations:
          summary: A request of {{ $labels.job }} has been waiting for over five minutes.
          description: "`picket top` shows the lock, and `picket status NAME` its holder."

      - alert: PicketDeadlock
        expr: increase(picket_deadlocks_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused a request to break a deadlock."
          description: >-
            The daemon's log names the locks and their holders. Take them in one order everywhere,
            or in one request with and=.

      # Also fires when no daemon of the job can be scraped.
      - alert: PicketNoLeader
        expr: |
          count by (job) (up{job=~"picket(-.+)?"} or picket_serving)
            unless on (job) (picket_serving == 1 or picket_grace == 1)
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: No daemon of {{ $labels.job }} grants locks.
          description: Each daemon's /readyz says what it is waiting for.

      - alert: PicketGracePeriod
        expr: picket_grace == 1 or increase(picket_grace_periods_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is, or has just been, in a grace period."
          description: >-
            Redis may have lost leases, so nothing is granted until all of them must have ended.
            It ends by itself; the daemon's log says why it began.

      - alert: PicketDaemonDown
        expr: up{job=~"picket(-.+)?"} == 0 or picket_redis_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is down or cannot use Redis."
          description: It can neither lead nor take over. See its log.

      - alert: PicketConnectionsRefused
        expr: increase(picket_connections_refused_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is refusing connections."
          description: Look for a client that leaks them, or raise limits.connections and reload.

      - alert: PicketAuditIncomplete
        expr: picket_audit_failing == 1 or increase(picket_audit_dropped_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The audit file of {{ $labels.instance }} is failing or has a gap.
          description: Its disk is full or slow. Locks are not affected.

      - alert: PicketReloadFailed
        expr: picket_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its new configuration."
          description: It runs on the old one, and would not survive a restart. See its log.
