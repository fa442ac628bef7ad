server: {port: 0, address: 127.0.0.1}
logging.level.root: warn
bucket4j:
  cache-to-use: redis-jedis
  filters:
    - cache-name: buckets
      url: /ping
      rate-limits:
        - cache-key: getHeader('X-API-Key')
          bandwidths: [{capacity: 1000000000, refill-capacity: 1000, time: 1, unit: days}]
