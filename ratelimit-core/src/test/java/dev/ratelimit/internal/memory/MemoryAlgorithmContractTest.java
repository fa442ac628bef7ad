package dev.ratelimit.internal.memory;

import dev.ratelimit.contract.AlgorithmContract;
import dev.ratelimit.testing.DirectStore;

class MemoryAlgorithmContractTest extends AlgorithmContract {
    MemoryAlgorithmContractTest() {
        super(DirectStore.MEMORY);
    }
}
