package dev.ratelimit.internal.redis;

import dev.ratelimit.contract.AlgorithmContract;
import dev.ratelimit.testing.DirectRedis;

class RedisAlgorithmContractTest extends AlgorithmContract {
    RedisAlgorithmContractTest() {
        super(DirectRedis.SHARED);
    }
}
