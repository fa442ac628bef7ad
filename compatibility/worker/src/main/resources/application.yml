spring.main.banner-mode: "off"
spring.application.name: ${random.uuid}
ratelimit:
  timeout: 20s
  plan: bean:onlyTheWebNodesHaveIt
  rules:
    jobs: {match: /jobs/**, key: "claim:org", limit: 2/day, count: successes}
    partner: {limit: 1/100ms}
