package dev.ratelimit.internal.redis;

import dev.ratelimit.contract.CounterContract;
import dev.ratelimit.testing.DirectRedis;

class RedisCounterContractTest extends CounterContract {
    RedisCounterContractTest() {
        super(DirectRedis.SHARED);
    }
}
