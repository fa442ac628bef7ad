package dev.ratelimit.internal.memory;

import dev.ratelimit.contract.StoreContract;
import dev.ratelimit.testing.DirectStore;

class MemoryStoreContractTest extends StoreContract {
    MemoryStoreContractTest() {
        super(DirectStore.MEMORY);
    }
}
