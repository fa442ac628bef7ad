package dev.ratelimit.internal.store;

import static java.util.concurrent.CompletableFuture.completedFuture;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;

/** Reads, marks and clears a caller's buckets without deciding anything. A future fails if the store doesn't answer. */
public final class BucketAdmin {
    private final Backend backend;
    private final Verdict.Source source;
    private final BiConsumer<String, List<Bucket>> forget;

    /** {@code forget} drops what this node knows about a caller apart from the backend. */
    public BucketAdmin(Backend backend, Verdict.Source source, BiConsumer<String, List<Bucket>> forget) {
        this.backend = backend;
        this.source = source;
        this.forget = forget;
    }

    /** The verdict that the claim would get. */
    public CompletableFuture<Verdict> peek(Claim claim) {
        List<Command.Step> steps = claim.budget().buckets().stream()
                .map(bucket -> new Command.Step(claim.caller(), bucket, 0, false, bucket.amountFor(claim.cost()), 0))
                .toList();
        CompletableFuture<List<Reading>> answer =
                steps.isEmpty() ? completedFuture(List.of()) : backend.submit(new Command(Command.Op.PEEK, steps));
        return answer.thenApply(readings -> Verdict.of(claim, readings, source, false));
    }

    /** Takes one unit of a bucket that belongs to no limit. */
    public CompletableFuture<Reading> mark(String caller, Bucket marker) {
        return backend.submit(Command.on(Command.Op.ACQUIRE, caller, List.of(marker), 1))
                .thenApply(readings -> readings.get(0));
    }

    public CompletableFuture<?> clear(String caller, List<Bucket> buckets) {
        if (buckets.isEmpty()) {
            return completedFuture(List.of());
        }
        return backend.submit(Command.on(Command.Op.CLEAR, caller, buckets, 0))
                .whenComplete((readings, failure) -> forget.accept(caller, buckets));
    }
}
