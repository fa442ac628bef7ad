spring.main.banner-mode: off
server:
  port: 0
  address: 127.0.0.1
  forward-headers-strategy: native
management:
  endpoints.web.exposure.include: health, ratelimit
  endpoint:
    health.show-details: always
    ratelimit.access: unrestricted
ratelimit:
  timeout: 20s
  namespace: ${random.uuid}
  insight.enabled: true
  rules:
    api:
      match: /api
      limit: 2/day
    leased: {limit: 100/s, lease: 1s}
    billed: {limit: 9/month, billed: true, store: "${ratelimit.store:memory}", ledger: "${random.uuid}", algorithm: fixed-window, key: user}
