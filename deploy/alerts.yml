# Prometheus rules for `arrears serve`. docs/metrics.md describes the series.
groups:
  - name: arrears-backlog
    rules:
      # Groups that cannot be judged now, or whose monitor is away. The next five alerts keep firing for those, with a
      # value of -1, since going blind is no recovery.
      - record: arrears:group_unseen
        expr: >-
          max without (verdict) (arrears_group_verdict{verdict="unknown"})
          or (max without (verdict) (last_over_time(arrears_group_verdict[1h])) unless on (cluster) arrears_cluster_up == 1)
      - alert: ArrearsGroupFault
        # The verdict stays out of the labels, so that one incident is one alert even as its verdict changes.
        expr: >-
          max without (verdict) (arrears_group_verdict{verdict=~"stuck|stopped|rebalance_loop|poison|open_transaction"})
          or (-arrears:group_unseen and ignoring (alertname, alertstate, severity) ALERTS{alertname="ArrearsGroupFault",alertstate="firing"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.group }} on {{ $labels.cluster }} has a fault that more members will not mend"
      - alert: ArrearsGroupFallingBehind
        expr: >-
          max without (verdict) (arrears_group_verdict{verdict="slow"})
          or (-arrears:group_unseen and ignoring (alertname, alertstate, severity) ALERTS{alertname="ArrearsGroupFallingBehind",alertstate="firing"})
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.group }} on {{ $labels.cluster }} handles less than arrives"
      - alert: ArrearsGroupOverAgeLimit
        expr: >-
          (arrears_group_in_flight_age_seconds > arrears_group_age_seconds or arrears_group_age_seconds or arrears_group_in_flight_age_seconds)
          and arrears_group_over_age_limit == 1
          or (-arrears:group_unseen and ignoring (alertname, alertstate, severity) ALERTS{alertname="ArrearsGroupOverAgeLimit",alertstate="firing"}
          unless arrears_group_over_age_limit)
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "A record has waited {{ if ge $value 0.0 }}{{ $value | humanizeDuration }}{{ else }}too long{{ end }} for {{ $labels.group }} on {{ $labels.cluster }}"
      - alert: ArrearsLossAhead
        expr: >-
          arrears_group_time_to_loss_seconds < 6 * 3600
          or (-arrears:group_unseen and ignoring (alertname, alertstate, severity) ALERTS{alertname="ArrearsLossAhead",alertstate="firing"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Retention may take unread records of {{ $labels.group }} on {{ $labels.cluster }}{{ if ge $value 0.0 }} in {{ $value | humanizeDuration }}{{ end }}"
      - alert: ArrearsPositionExpiring
        expr: >-
          arrears_group_time_to_expiry_seconds < 12 * 3600 and arrears_group_needs_attention == 1
          or (-arrears:group_unseen and ignoring (alertname, alertstate, severity) ALERTS{alertname="ArrearsPositionExpiring",alertstate="firing"})
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The position of {{ $labels.group }} on {{ $labels.cluster }} expires {{ if ge $value 0.0 }}within {{ $value | humanizeDuration }}{{ else }}soon{{ end }}"
      - alert: ArrearsRecordsLost
        expr: increase(arrears_group_lost_records_total[15m]) > 0 or arrears_group_overrun_records > 0
        labels: { severity: critical }
        annotations:
          summary: "Records were deleted before {{ $labels.group }} on {{ $labels.cluster }} read them"
      - alert: ArrearsRecordsSkipped
        expr: increase(arrears_group_skipped_records_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.group }} on {{ $labels.cluster }} stepped over records without handling them"

  - name: arrears-lateness
    rules:
      - alert: ArrearsDisorderDrift
        expr: arrears_disorder_drift == 1
        labels: { severity: warning }
        annotations:
          summary: "The disorder of {{ $labels.topic }} on {{ $labels.cluster }} has moved from its baseline"
      - alert: ArrearsDisorderBlind
        expr: arrears_disorder_up == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The disorder of {{ $labels.topic }} on {{ $labels.cluster }} cannot be measured"

  # What is unknown has no series, so no rule above can begin to fire in an outage. These do.
  - name: arrears-itself
    rules:
      - alert: ArrearsClusterUnreachable
        expr: arrears_cluster_up == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.cluster }} does not answer, so nothing is known of its groups"
      - alert: ArrearsClusterPartlyHidden
        expr: arrears_cluster_blind == 1 and arrears_cluster_up == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Some groups or partitions of {{ $labels.cluster }} cannot be read"
      - alert: ArrearsStale
        expr: time() - arrears_poll_success_timestamp_seconds > 600 and arrears_cluster_up == 1
        labels: { severity: critical }
        annotations:
          summary: "The figures for {{ $labels.cluster }} are {{ $value | humanizeDuration }} old"
      - alert: ArrearsAbsent
        expr: absent(arrears_build_info)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "No arrears is being scraped"
      - alert: ArrearsWebhookFailing
        expr: >-
          increase(arrears_webhook_drops_total[15m]) > 0
          or (increase(arrears_webhook_failures_total[15m]) > 2 and increase(arrears_webhook_deliveries_total[15m]) == 0)
        labels: { severity: warning }
        annotations:
          summary: "Webhook {{ $labels.webhook }} is not taking notices"
      - alert: ArrearsStateNotSaved
        expr: increase(arrears_store_failures_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "arrears cannot write to its state folder, so a restart would lose history"
