package dev.ratelimit.internal.memory;

import dev.ratelimit.contract.ChangesContract;
import dev.ratelimit.internal.store.ChangeStore;

class MemoryChangesContractTest extends ChangesContract {
    @Override
    protected ChangeStore newStore() {
        return new MemoryChanges(clock);
    }
}
