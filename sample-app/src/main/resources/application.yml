spring:
  application:
    name: sample
server:
  address: 127.0.0.1

management:
  endpoints.web.exposure.include: health, prometheus, ratelimit, ratelimitrules, ratelimitcallers, ratelimitpage
  endpoint:
    health.show-details: always
    ratelimit.access: unrestricted
    ratelimitrules.access: unrestricted
    ratelimitcallers.access: unrestricted

ratelimit:
  store: memory
  plan: bean:planOfUser
  insight:
    enabled: true
    reveal: [ip, user, route, "bean:organisation", "param:customer"]
  rules:
    hello:
      match: /hello
      key: ip
      limit: 5/min

    tiers:
      match: /repos/**
      key: user | ip
      limit: [5000/h, 100 concurrent]
      plans:
        anonymous: 60/h
        enterprise: [15000/h, 100 concurrent]
    points:
      match: /repos/**
      key: [user | ip, route]
      algorithm: sliding-window
      limit: 900/min
      costs: {POST: 5, PATCH: 5, PUT: 5, DELETE: 5}

    shop:
      limit: 50/s burst 1000

    llm-requests:
      limit: 50/min
    llm-tokens:
      limit: 30000/min

    monthly-tokens:
      billed: true
      key: bean:organisation
      algorithm: fixed-window
      limit: 100/month
      plans:
        pro: 1000/month overage 50%
      notify-at: [80%, 100%]

    partner:
      limit: 10/s burst 1
      max-wait: 30s

    login:
      match: /**
      key: [login-name, ip]
      count: failed-logins
      algorithm: sliding-log
      limit: 5/15m
      ban: 15m
      headers: none

    overload:
      match: /slow
      limit: adaptive
      fair-by: param:customer

    # The page offers every rule under /demo. It names each run, so that each starts with a whole quota.
    token-bucket: {match: /demo/token-bucket, key: "param:run", limit: 10/2s}
    fixed-window: {match: /demo/fixed-window, key: "param:run", limit: 10/2s, algorithm: fixed-window}
    sliding-window: {match: /demo/sliding-window, key: "param:run", limit: 10/2s, algorithm: sliding-window}
    sliding-log: {match: /demo/sliding-log, key: "param:run", limit: 10/2s, algorithm: sliding-log}
    leaky-bucket: {match: /demo/leaky-bucket, key: "param:run", limit: 10/2s, algorithm: leaky-bucket, max-wait: 700ms}
