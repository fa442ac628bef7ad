server:
  port: 0
  address: 127.0.0.1
  http2.enabled: true
logging.level:
  root: warn
  org.springframework.context.support: error
  kafka: error
  org.apache.kafka: error
spring:
  grpc.server:
    port: 0
    servlet.enabled: false
  ai.mcp.server.protocol: streamable
  kafka.consumer:
    auto-offset-reset: earliest
    properties:
      max.poll.interval.ms: 2000
      heartbeat.interval.ms: 300
ratelimit:
  timeout: 5s
  plan: bean:planOf
  graphql.rule: objects
  rules:
    api:
      match: [/api/**, GRPC /shop.Orders/Get, STOMP /app/orders]
      limit: 3/day
      plans.pro: 5/day
    objects:
      limit: 100/day
      plans.pro: 1000/day
    login:
      match: [/**, GRPC /**]
      key: [login-name, ip]
      count: failed-logins
      limit: 5/15m
      headers: none
    every-call:
      match: GRPC /**
      key: header:x-tenant
      missing-key: skip
      limit: 1/day
    every-request:
      match: /**
      key: header:x-client
      missing-key: skip
      limit: 2/day
    streams:
      match: GRPC /shop.Orders/Watch
      limit: 1 concurrent
    shed:
      match: GRPC /shop.Orders/Hold
      limit: adaptive min 1 max 1
    retried:
      match: GRPC /shop.Orders/Poll
      limit: 1/s
    found:
      match: GRPC /shop.Orders/Find
      limit: 1/day
      count: successes
    rooms:
      match: STOMP /topic/{room}
      key: [user, path:room]
      limit: 1/day
      except: STOMP /topic/patient
    patient:
      match: STOMP /topic/patient
      limit: 1/min
      max-wait: 2m
    stuck-batches:
      key: global
      limit: 2/day
    banning:
      key: global
      limit: 1/s
      ban: 1h
    stuck:
      key: global
      limit: 2/day
