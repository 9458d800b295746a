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
