package dev.ratelimit.internal.memory;

import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Asker;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Commands;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** Decides claims in this JVM: as the only store, or as the backstop of a shared one. */
public record MemoryStore(MemoryBackend backend, Verdict.Source source) implements Store {
    public MemoryStore(MicroClock clock, Verdict.Source source) {
        this(new MemoryBackend(clock, MemoryBackend.DEFAULT_CAPACITY), source);
    }

    @Override
    public List<Verdict> decideAlone(List<Claim> claims) {
        return Commands.verdicts(claims, backend.run(Commands.acquiring(claims)), source);
    }

    @Override
    public void acquire(List<Claim> claims, Asker asker, Consumer<List<Verdict>> then) {
        then.accept(decideAlone(claims));
    }

    @Override
    public CompletableFuture<Verdict> amend(Verdict granted, Amendment amendment) {
        return Commands.amend(backend::submit, granted, amendment);
    }

    @Override
    public CompletableFuture<Verdict> peek(Claim claim) {
        return peekStored(claim);
    }
}
