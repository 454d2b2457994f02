# Prometheus rules for one cluster, scraped as the job "shoal".
groups:
  - name: shoal
    rules:
      - alert: ShoalMemberDown
        expr: up{job="shoal"} == 0 or shoal_ready == 0
        for: 5m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} serves nothing. Start it, or remove it from the cluster."}
      - alert: ShoalRequestsFail
        expr: sum(rate(shoal_requests_total{outcome=~"unavailable|indeterminate|internal"}[5m])) / sum(rate(shoal_requests_total[5m])) > 0.01
        for: 5m
        labels: {severity: page}
        annotations: {summary: "Over 1% of requests fail. Run shoal status."}
      - alert: ShoalDiskFull
        expr: shoal_disk_full == 1
        for: 1m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} refuses writes. Free space, delete keys or add members."}
      - alert: ShoalDiskFilling
        expr: predict_linear(shoal_disk_free_bytes[1h], 6 * 3600) < 384 * 2^20
        for: 30m
        labels: {severity: ticket}
        annotations: {summary: "At this rate, {{ $labels.instance }} refuses writes within six hours."}
      - alert: ShoalOverloaded
        expr: sum by (instance) (rate(shoal_requests_total{outcome="busy"}[5m])) / sum by (instance) (rate(shoal_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.instance }} refuses over 5% of its requests as busy. Run shoal hot, or add members."}
      - alert: ShoalSlow
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(shoal_request_duration_seconds_bucket{method!="scan"}[5m]))) > 0.25
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "One request in a hundred takes over 250 ms on {{ $labels.instance }}."}
      - alert: ShoalQuotaNear
        expr: max by (bucket) (shoal_bucket_quota_used_bytes / shoal_bucket_quota_bytes) > 0.8
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "Bucket {{ $labels.bucket }} has used over 80% of its quota."}
      - alert: ShoalTokenThrottled
        expr: sum by (token) (rate(shoal_token_throttled_total[5m])) > 0
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: "Token {{ $labels.token }} is over its rate."}
      - alert: ShoalMembersCutOff
        expr: shoal_members_unreachable > 0
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.instance }} cannot reach some members."}
      - alert: ShoalRepairBehind
        expr: shoal_repair_age_seconds > 3600
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.instance }} has not been compared with every other owner for an hour."}
      - alert: ShoalEpochStuck
        expr: changes(shoal_epoch[1h]) == 0
        for: 1h
        labels: {severity: ticket}
        annotations: {summary: "Deleted and expired keys free no space. shoal status says who holds the epoch back."}
      - alert: ShoalDamageFound
        expr: increase(shoal_damage_found_total[1h]) > 0 or shoal_partitions_unsure > 0
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.instance }} found damaged or missing data. It mends itself, but its disk may be failing."}
      - alert: ShoalNeedsOperator
        expr: shoal_problems > 0
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.instance }} reports a problem. Run shoal status."}
