package dev.ratelimit.internal.redis;

import dev.ratelimit.contract.SharedChangesContract;
import dev.ratelimit.internal.redis.transport.RedisBackend;
import dev.ratelimit.internal.store.ChangeStore;
import dev.ratelimit.testing.DirectRedis;
import dev.ratelimit.testing.SharedRedis;
import java.util.UUID;
import org.junit.jupiter.api.AfterEach;

class RedisChangesContractTest extends SharedChangesContract {

    private final RedisBackend redis = DirectRedis.connect(SharedRedis.URL, clock);

    @Override
    protected ChangeStore newStore() {
        return new RedisChanges(redis, UUID.randomUUID().toString());
    }

    @AfterEach
    void disconnect() {
        redis.close();
    }
}
