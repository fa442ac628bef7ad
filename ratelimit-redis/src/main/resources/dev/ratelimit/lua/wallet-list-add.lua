-- ARGV: the time, a customer's digest, and until when they are to be listed.
list_customer(KEYS[1], KEYS[2], ARGV[2], ARGV[3] + 0)
return 'ok'
