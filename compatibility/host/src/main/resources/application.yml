spring.main.banner-mode: off
spring.security.user: {name: vet, password: made-up}
server: {port: 0, address: 127.0.0.1}
management.endpoint.health.show-components: always
ratelimit:
  timeout: 20s
  rules.all: {match: /**, limit: 1000/min}
