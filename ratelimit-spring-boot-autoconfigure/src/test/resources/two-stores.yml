ratelimit.rules:
  rate: {match: /api/**, limit: 20/s}
  quota: {match: /api/**, limit: 100000/month, algorithm: fixed-window, store: postgres}
