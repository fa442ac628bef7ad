package dev.ratelimit.internal.store;

import dev.ratelimit.internal.rule.Rule;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Decides claims: in memory, or in a backend that all nodes share.
 *
 * <p>No method blocks, and no future fails or stays open for longer than the timeout. An answer that this node has is
 * given at once. Any other comes on the thread that reads the backend, so what depends on it must not block.
 */
public interface Store {
    /** Gives a verdict for each claim, in order. They are of one partition, and are charged all or nothing. */
    void acquire(List<Claim> claims, DecisionListener asker, Consumer<List<Verdict>> then);

    /**
     * Changes a charged verdict where it was granted. The answer is the hold on any units that were added. It is not
     * {@link Verdict#charged} if the store was unavailable, and the change is then dropped.
     */
    CompletableFuture<Verdict> amend(Verdict granted, Amendment amendment);

    /** The verdict that the claim would get, also in an outage. */
    CompletableFuture<Verdict> peek(Claim claim);

    Backend backend();

    /** What the verdicts of its backend say of where they were made. */
    Verdict.Source source();

    /** What this node knows the answer to be without asking, or null. This and the next three are the parts of {@link #acquire}. */
    default @Nullable List<Verdict> recall(List<Claim> claims, long nowMicros) {
        return null;
    }

    /** Turns the backend's answer into verdicts. The time is the interval clock's, from before it was asked. */
    default List<Verdict> answered(List<Claim> claims, List<Reading> readings, long askedMicros) {
        return Commands.verdicts(claims, readings, source());
    }

    /** The backend gave no answer to the claims' command, which may run all the same. */
    default void unanswered(List<Claim> claims, Command command, DecisionListener asker) {}

    /** Decides without the backend. */
    List<Verdict> decideAlone(List<Claim> claims);

    /** As {@link #peek}, but it fails if the backend doesn't answer. */
    default CompletableFuture<Verdict> peekStored(Claim claim) {
        return Commands.peek(backend(), claim, source());
    }

    /** Drops what this node knows of a caller whose buckets were cleared. */
    default void forget(Rule rule, String caller, List<Bucket> buckets) {}
}
