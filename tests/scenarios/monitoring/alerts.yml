# For `promtool test rules`. Each alert has series that must set it off, and series that must not.
rule_files:
  - ../../../etc/prometheus/stintd.rules.yml
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="stintd", instance="sick"}', values: 0x30}
      - {series: 'up{job="stintd", instance="well"}', values: 1x30}
      - {series: 'up{job="another", instance="well"}', values: 0x30}
      - {series: 'stintd_redis_up{instance="down"}', values: 0x30}
      - {series: 'stintd_redis_up{instance="sick"}', values: 1x30}
      - {series: 'stintd_redis_up{instance="well"}', values: 1x30}
      - {series: 'stintd_decisions_total{instance="down", store="fallback"}', values: 0+900x30}
      - {series: 'stintd_decisions_total{instance="sick", store="fallback"}', values: 0+50x30}
      - {series: 'stintd_decisions_total{instance="sick", store="redis"}', values: 0+900x30}
      - {series: 'stintd_decisions_total{instance="well", store="fallback"}', values: 0+1x30}
      - {series: 'stintd_decisions_total{instance="well", store="redis"}', values: 0+900x30}
      - {series: 'stintd_redis_duration_seconds_bucket{instance="sick", le="0.05"}', values: 0+90x30}
      - {series: 'stintd_redis_duration_seconds_bucket{instance="sick", le="0.1"}', values: 0+100x30}
      - {series: 'stintd_redis_duration_seconds_bucket{instance="sick", le="+Inf"}', values: 0+100x30}
      - {series: 'stintd_redis_duration_seconds_bucket{instance="well", le="0.05"}', values: 0+100x30}
      - {series: 'stintd_redis_duration_seconds_bucket{instance="well", le="0.1"}', values: 0+100x30}
      - {series: 'stintd_redis_duration_seconds_bucket{instance="well", le="+Inf"}', values: 0+100x30}
      - {series: 'stintd_limit_requests_total{limit="sick", verdict="admitted"}', values: 0+100x30}
      - {series: 'stintd_limit_requests_total{limit="sick", verdict="refused"}', values: 0+50x30}
      - {series: 'stintd_limit_requests_total{limit="well", verdict="admitted"}', values: 0+100x30}
      - {series: 'stintd_limit_requests_total{limit="well", verdict="refused"}', values: 0+10x30}
      - {series: 'stintd_limit_requests_total{limit="quiet", verdict="refused"}', values: 0+10x30}
      - {series: 'stintd_limit_requests_total{limit="watch", verdict="would_refuse"}', values: 0+900x30}
      - {series: 'stintd_handler_failures_total{handler="sick", cause="error"}', values: 0+4x30}
      - {series: 'stintd_handler_failures_total{handler="sick", cause="timeout"}', values: 0+4x30}
      - {series: 'stintd_handler_duration_seconds_count{handler="sick"}', values: 0+100x30}
      - {series: 'stintd_handler_failures_total{handler="well", cause="error"}', values: 0+4x30}
      - {series: 'stintd_handler_duration_seconds_count{handler="well"}', values: 0+100x30}
      - {series: 'stintd_requests_in_progress{instance="sick"}', values: 900x30}
      - {series: 'stintd_max_requests{instance="sick"}', values: 1024x30}
      - {series: 'stintd_requests_in_progress{instance="well"}', values: 700x30}
      - {series: 'stintd_max_requests{instance="well"}', values: 1024x30}
      - {series: 'stintd_reload_failing{file="keys"}', values: 1x30}
      - {series: 'stintd_reload_failing{file="addresses"}', values: 0x23 1x7}
    promql_expr_test:
      - expr: count without (alertstate, severity, job) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {value: 1, labels: '{alertname="StintdDown", instance="sick"}'}
          - {value: 1, labels: '{alertname="StintdRedisDown", instance="down"}'}
          - {value: 1, labels: '{alertname="StintdRedisUnsteady", instance="sick"}'}
          - {value: 1, labels: '{alertname="StintdRedisSlow", instance="sick"}'}
          - {value: 1, labels: '{alertname="StintdLimitRefusesMany", limit="sick"}'}
          - {value: 1, labels: '{alertname="StintdHandlerFailing", handler="sick"}'}
          - {value: 1, labels: '{alertname="StintdReloadFailing", file="keys"}'}
          - {value: 1, labels: '{alertname="StintdNearlyFull", instance="sick"}'}
