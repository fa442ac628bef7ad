spring.main.banner-mode: "off"
spring.application.name: ${random.uuid}
server: {port: 0, address: 127.0.0.1, forward-headers-strategy: framework}
management.endpoint.health.show-details: always
ratelimit:
  timeout: 20s
  trusted-proxies: 127.0.0.1
  rules:
    address: {match: /address, key: [ip, "param:user"], limit: 1/day}
    calls: {key: "header:K", limit: 2/day}
    tokens: {key: "header:K", limit: [100/day, 1 concurrent]}
