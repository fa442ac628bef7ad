spring.main.banner-mode: "off"
spring.application.name: ${random.uuid}
server: {port: 0, address: 127.0.0.1}
routes: &routes
  - id: orders
    uri: ${backend}
    predicates: ["Path=/orders/**"]
    filters: ["RateLimited=${orders-rule:api}"]
  - id: search
    uri: ${backend}
    predicates: ["Path=/search/**"]
    filters: [RateLimited=api, RateLimited=strict]
spring.cloud:
  compatibility-verifier.enabled: false
  gateway.server:
    webflux.routes: *routes
    webmvc.routes: *routes
ratelimit:
  timeout: 20s
  rules:
    all: {match: /**, key: route, limit: 100/day}
    api: {key: [route, "header:X-API-Key"], limit: 2/day}
    strict: {key: global, limit: 1/day}
