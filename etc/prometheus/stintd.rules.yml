# Alerts on stintd's metrics. Name this file under rule_files in prometheus.yml, and call the job
# that scrapes the gateways "stintd". The shares and times are a start: fit them to your site.
groups:
  - name: stintd
    rules:
      - alert: StintdDown
        expr: up{job="stintd"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "stintd on {{ $labels.instance }}, or its web server, does not answer"
          description: "Run stintctl check on that host."

      - alert: StintdRedisDown
        expr: stintd_redis_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "stintd on {{ $labels.instance }} cannot count in Redis"
          description: "Requests follow on_failure. The log's redis_down line names the cause."

      # Short outages come and go between two scrapes, but they leave this trace.
      - alert: StintdRedisUnsteady
        expr: |
          sum without (store) (rate(stintd_decisions_total{store="fallback"}[5m]))
            / sum without (store) (rate(stintd_decisions_total[5m])) > 0.01
          and stintd_redis_up == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Redis gives no verdict on {{ $value | humanizePercentage }} of requests"
          description: "Look for redis_down and redis_bad_key in the log of {{ $labels.instance }}."

      - alert: StintdRedisSlow
        expr: histogram_quantile(0.99, rate(stintd_redis_duration_seconds_bucket[5m])) > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "One request in 100 waits {{ $value | humanizeDuration }} for Redis"
          description: "At the timeout in [redis], {{ $labels.instance }} stops asking it."

      - alert: StintdLimitRefusesMany
        expr: |
          sum without (verdict) (rate(stintd_limit_requests_total{verdict="refused"}[5m]))
            / sum without (verdict) (rate(stintd_limit_requests_total[5m])) > 0.25
          and sum without (verdict) (rate(stintd_limit_requests_total[5m])) > 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "[limit {{ $labels.limit }}] refuses {{ $value | humanizePercentage }} of requests"
          description: "It is a flood, or the limit is too tight. stintctl top shows who meets it."

      - alert: StintdHandlerFailing
        expr: |
          sum without (cause) (rate(stintd_handler_failures_total[5m]))
            / rate(stintd_handler_duration_seconds_count[5m]) > 0.05
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "[handler {{ $labels.handler }}] fails {{ $value | humanizePercentage }} of requests"
          description: "The log of {{ $labels.instance }} names the cause of each."

      - alert: StintdReloadFailing
        expr: stintd_reload_failing == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "stintd on {{ $labels.instance }} runs an old version of its {{ $labels.file }}"
          description: "The new one has a mistake or is empty. stintctl check names the cause."

      - alert: StintdNearlyFull
        expr: stintd_requests_in_progress / stintd_max_requests > 0.8
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "stintd on {{ $labels.instance }} is near max_requests"
          description: "Beyond it, requests get 503. A slow handler is the usual cause."
