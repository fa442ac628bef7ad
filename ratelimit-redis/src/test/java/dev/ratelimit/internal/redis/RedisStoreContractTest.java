package dev.ratelimit.internal.redis;

import dev.ratelimit.contract.StoreContract;
import dev.ratelimit.testing.DirectRedis;

class RedisStoreContractTest extends StoreContract {
    RedisStoreContractTest() {
        super(DirectRedis.SHARED);
    }
}
