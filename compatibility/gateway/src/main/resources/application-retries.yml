spring.cloud.gateway.server.webflux.routes:
  - id: hopeless
    uri: ${backend}
    predicates: ["Path=/hopeless"]
    filters:
      - {name: Retry, args: {retries: 2, statuses: TOO_MANY_REQUESTS}}
      - RateLimited=once
  - id: hopeful
    uri: ${backend}
    predicates: ["Path=/hopeful"]
    filters:
      - name: Retry
        args:
          retries: 400
          statuses: TOO_MANY_REQUESTS
          backoff: {firstBackoff: 100ms, maxBackoff: 100ms, factor: 1}
      - RateLimited=slot
  - id: blue
    uri: ${backend}
    predicates: ["Path=/weighted", "Weight=colours, 1"]
    filters: ["AddResponseHeader=Blue, yes"]
  - id: green
    uri: ${backend}
    predicates: ["Path=/weighted", "Weight=colours, 1"]
ratelimit.rules:
  once: {key: global, limit: 1/day}
  slot: {key: global, limit: 1 concurrent}
