# For `promtool test rules`. Each check lists every alert that fires, and how many times.

rule_files: [../../conf/alerts.yml]
evaluation_interval: 15s

tests:
  - name: one lost lock fires, and clears
    interval: 15s
    input_series:
      - {series: 'picket_lock_lost_total{job="picket", instance="a"}', values: 0x8 1x40}
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="PicketLockLost"}', value: 1}
      - {expr: *firing, eval_time: 10m, exp_samples: []}

  - name: a restart is no loss
    interval: 15s
    input_series:
      - {series: 'picket_lock_lost_total{job="picket", instance="a"}', values: 7x8 0x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 3m, exp_samples: []}

  - name: timeouts rise from 1% to 20%
    interval: 15s
    input_series:
      - {series: 'picket_lock_acquire_total{job="picket", instance="a"}', values: 0+100x120}
      - {series: 'picket_lock_acquire_timeout_total{job="picket", instance="a"}', values: 0+1x59 60+20x60}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m, exp_samples: []}
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="PicketTimeoutsRising"}', value: 1}

  - name: a long hold shows while it lasts, and so does its waiter
    interval: 15s
    input_series:
      - {series: 'picket_oldest_holder_seconds{job="picket", instance="a"}', values: 0+15x40 0x20}
      - {series: 'picket_oldest_waiter_seconds{job="picket", instance="a"}', values: 0x8 15+15x31 0x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="PicketLongHolds"}', value: 1}
      - expr: *firing
        eval_time: 9m
        exp_samples:
          - {labels: '{alertname="PicketLongHolds"}', value: 1}
          - {labels: '{alertname="PicketLongWaits"}', value: 1}
      - {expr: *firing, eval_time: 12m, exp_samples: []}

  - name: a deadlock was broken
    interval: 15s
    input_series:
      - {series: 'picket_deadlocks_total{job="picket", instance="a"}', values: 0x20 1x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="PicketDeadlock"}', value: 1}

  - name: a takeover is quiet, two standbys are not
    interval: 15s
    input_series:
      - {series: 'picket_serving{job="picket", instance="a"}', values: 1x4 0x30}
      - {series: 'picket_serving{job="picket", instance="b"}', values: 0x5 1x10 0x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 90s, exp_samples: []}
      - {expr: *firing, eval_time: 2m, exp_samples: []}
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="PicketNoLeader"}', value: 1}

  - name: every daemon is down
    interval: 15s
    input_series:
      - {series: 'up{job="picket", instance="a"}', values: 0x20}
      - {series: 'up{job="picket", instance="b"}', values: 0x20}
      - {series: 'up{job="web", instance="c"}', values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples:
          - {labels: '{alertname="PicketNoLeader"}', value: 1}
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="PicketNoLeader"}', value: 1}
          - {labels: '{alertname="PicketDaemonDown"}', value: 2}

  - name: a standby has lost Redis
    interval: 15s
    input_series:
      - {series: 'picket_serving{job="picket", instance="a"}', values: 1x20}
      - {series: 'picket_redis_up{job="picket", instance="b"}', values: 0x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="PicketDaemonDown"}', value: 1}

  - name: a grace period pages once
    interval: 15s
    input_series:
      - {series: 'picket_serving{job="picket", instance="a"}', values: 0x8 1x20}
      - {series: 'picket_grace{job="picket", instance="a"}', values: 1x8 0x20}
      - {series: 'picket_grace_periods_total{job="picket", instance="a"}', values: 1x29}
    promql_expr_test:
      - expr: *firing
        eval_time: 90s
        exp_samples:
          - {labels: '{alertname="PicketGracePeriod"}', value: 1}
      - {expr: *firing, eval_time: 4m, exp_samples: []}

  - name: a grace period between two scrapes
    interval: 15s
    input_series:
      - {series: 'picket_grace{job="picket", instance="a"}', values: 0x20}
      - {series: 'picket_grace_periods_total{job="picket", instance="a"}', values: 0x4 1x15}
    promql_expr_test:
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="PicketGracePeriod"}', value: 1}

  - name: refusals, audit gaps and a bad reload
    interval: 15s
    input_series:
      - {series: 'picket_connections_refused_total{job="picket", instance="a"}', values: 0x20 3x20}
      - {series: 'picket_audit_dropped_total{job="picket", instance="a"}', values: 0x20 9x20}
      - {series: 'picket_audit_failing{job="picket", instance="b"}', values: 0x20 1x20}
      - {series: 'picket_reload_failed{job="picket", instance="a"}', values: 1x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="PicketConnectionsRefused"}', value: 1}
          - {labels: '{alertname="PicketAuditIncomplete"}', value: 2}
          - {labels: '{alertname="PicketReloadFailed"}', value: 1}
