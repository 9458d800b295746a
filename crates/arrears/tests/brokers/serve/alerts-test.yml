# For `promtool test rules`.
rule_files: [../../../../../deploy/alerts.yml]
tests:
  - name: a fault is one alert while its verdict changes, and a healthy group has none
    interval: 1m
    input_series:
      - { series: 'arrears_group_verdict{cluster="c",group="g",verdict="stuck"}', values: 1 1 stale }
      - { series: 'arrears_group_verdict{cluster="c",group="g",verdict="stopped"}', values: _ _ 1 1 }
      - { series: 'arrears_group_verdict{cluster="c",group="h",verdict="draining"}', values: 1x3 }
    alert_rule_test:
      - { eval_time: 1m, alertname: ArrearsGroupFault }
      - eval_time: 2m
        alertname: ArrearsGroupFault
        exp_alerts:
          - exp_labels: { cluster: c, group: g, severity: critical }
            exp_annotations: { summary: g on c has a fault that more members will not mend }

  - name: an outage is not silent
    interval: 1m
    input_series:
      - { series: 'arrears_cluster_up{cluster="c"}', values: 1 0x9 }
      - { series: 'arrears_cluster_blind{cluster="c"}', values: 0 1x9 }
    alert_rule_test:
      - { eval_time: 9m, alertname: ArrearsClusterPartlyHidden }
      - eval_time: 3m
        alertname: ArrearsClusterUnreachable
        exp_alerts:
          - exp_labels: { cluster: c, severity: critical }
            exp_annotations: { summary: "c does not answer, so nothing is known of its groups" }

  - name: records that were lost before the first scrape count, and so do those lost between two
    interval: 1m
    input_series:
      - { series: 'arrears_group_lost_records_total{cluster="c",group="old"}', values: 7x3 }
      - { series: 'arrears_group_overrun_records{cluster="c",group="old"}', values: 7x3 }
      - { series: 'arrears_group_lost_records_total{cluster="c",group="between"}', values: 0 0 5 5 }
      - { series: 'arrears_group_lost_records_total{cluster="c",group="long-ago"}', values: 9x3 }
    alert_rule_test:
      - eval_time: 3m
        alertname: ArrearsRecordsLost
        exp_alerts:
          - exp_labels: { cluster: c, group: old, severity: critical }
            exp_annotations: { summary: Records were deleted before old on c read them }
          - exp_labels: { cluster: c, group: between, severity: critical }
            exp_annotations: { summary: Records were deleted before between on c read them }

  - name: neither an outage nor a restart of the monitor resolves an alert, and a recovery does
    interval: 1m
    input_series:
      - { series: 'arrears_cluster_up{cluster="c"}', values: 1x3 0x2 stale _ _ 1x2 }
      - { series: 'arrears_group_verdict{cluster="c",group="g",verdict="stuck"}', values: 1x3 stale }
      - { series: 'arrears_group_verdict{cluster="c",group="g",verdict="unknown"}', values: _x4 1x2 stale _ _ 1 stale }
      - { series: 'arrears_group_verdict{cluster="c",group="g",verdict="draining"}', values: _x11 1 1 }
      - { series: 'arrears_group_age_seconds{cluster="c",group="g"}', values: 600x3 stale _x5 9x2 }
      - { series: 'arrears_group_over_age_limit{cluster="c",group="g"}', values: 1x3 stale _x5 0x2 }
    promql_expr_test:
      - { eval_time: 6m, expr: &firing 'count(ALERTS{alertstate="firing",group="g"})', exp_samples: [{ value: 2 }] }
      - { eval_time: 9m, expr: *firing, exp_samples: [{ value: 2 }] }
      - { eval_time: 10m, expr: *firing, exp_samples: [{ value: 1 }] }
      - { eval_time: 11m, expr: *firing }
    alert_rule_test:
      - eval_time: 6m
        alertname: ArrearsGroupOverAgeLimit
        exp_alerts:
          - exp_labels: { cluster: c, group: g, severity: warning }
            exp_annotations: { summary: A record has waited too long for g on c }
