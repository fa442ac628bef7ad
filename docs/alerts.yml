groups:
  - name: ratelimit
    rules:
      - alert: RateLimitDegraded
        expr: ratelimit_degraded == 1
        for: 1m
        annotations:
          summary: "{{ $labels.instance }} can't use Redis, so its rules follow on-failure."
      - alert: RateLimitFallingBack
        expr: sum by (job) (rate(ratelimit_fallbacks_total[5m])) / sum by (job) (rate(ratelimit_decisions_total[5m])) > 0.01
        for: 10m
        annotations:
          summary: "Over 1% of decisions miss Redis. It may be flapping, or slower than ratelimit.timeout."
      - alert: RateLimitAnswering503
        expr: sum by (job, rule) (rate(ratelimit_decisions_total{outcome="unavailable"}[1m])) > 0
        for: 1m
        annotations:
          summary: "The rule {{ $labels.rule }} is failing closed."
      - alert: RateLimitRefusingMany
        expr: sum by (job, rule) (rate(ratelimit_decisions_total{outcome="refused"}[5m])) / sum by (job, rule) (rate(ratelimit_decisions_total[5m])) > 0.25
        for: 15m
        annotations:
          summary: "The rule {{ $labels.rule }} refuses over a quarter of its requests. See mostRefused in /actuator/ratelimit."
      - alert: RateLimitShedding
        expr: sum by (job, rule) (rate(ratelimit_decisions_total{outcome="shed"}[5m])) / sum by (job, rule) (rate(ratelimit_decisions_total[5m])) > 0.01
        for: 5m
        annotations:
          summary: "The rule {{ $labels.rule }} sheds over 1% of its requests. The service needs more capacity, or has a slow dependency."
      - alert: RateLimitCapacityFell
        expr: avg_over_time(ratelimit_adaptive_limit[5m]) < 0.5 * avg_over_time(ratelimit_adaptive_running[1h] offset 5m)
        for: 5m
        annotations:
          summary: "Under {{ $labels.rule }}, {{ $labels.instance }} can work on less than half of what it ran in the last hour."
      - alert: RateLimitResolverFailing
        expr: sum by (job, rule) (rate(ratelimit_resolver_failures_total[5m])) > 0
        for: 5m
        annotations:
          summary: "The LimitResolver fails for {{ $labels.rule }}, so some customers get their plan's limits. The log has the text."
      - alert: RateLimitRedisSlow
        expr: rate(ratelimit_redis_latency_seconds_sum[5m]) / rate(ratelimit_redis_latency_seconds_count[5m]) > 0.02
        for: 10m
        annotations:
          summary: "Redis takes over 20 ms to answer {{ $labels.instance }}."
      - alert: RateLimitSharesStale
        expr: ratelimit_shares_stale == 1
        for: 2m
        annotations:
          summary: "The coordinator or a region is not heard from, so shares don't move."
      - alert: RateLimitRegionsDisagree
        expr: ratelimit_shares_disagreeing > 0
        for: 15m
        annotations:
          summary: "Regions have different ratelimit.region.shares, so global limits may be exceeded."
