package dev.ratelimit.internal.store;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.rule.Rule;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Decides claims, either in memory or in a backend that all nodes share.
 *
 * <p>No method blocks, and no future fails or stays open for longer than the timeout. An answer that this node already
 * has is given at once. Any other answer comes on the thread that reads the backend, so the code that receives it must
 * not block.
 */
public interface Store {
    /** Gives a verdict for each claim, in order. They are of one partition, and are charged all or nothing. */
    void acquire(List<Claim> claims, DecisionListener listener, Consumer<List<Verdict>> then);

    /**
     * Changes what a charged verdict took, in the place where it was granted. The result is a verdict through which any
     * added units can be refunded later. If the store was unavailable, the result is not {@link Verdict#charged} and
     * the change is dropped.
     */
    CompletableFuture<Verdict> amend(Verdict granted, Amendment amendment);

    /** The verdict that the claim would get, also in an outage. */
    CompletableFuture<Verdict> peek(Claim claim);

    Backend backend();

    /** What the verdicts of its backend say of where they were made. */
    Verdict.Source source();

    /**
     * Gives the verdicts that this node knows without asking, or null. This method and the next three are the steps of
     * {@link #acquire}, for an extension that sends its own command.
     */
    default @Nullable List<Verdict> recall(List<Claim> claims, long nowMicros) {
        return null;
    }

    /** Turns the backend's answer into verdicts. The time is the interval clock's, from before it was asked. */
    default List<Verdict> answered(List<Claim> claims, List<Reading> readings, long askedMicros) {
        return Commands.verdicts(claims, readings, source());
    }

    /** The backend gave no answer to the claims' command, which may run all the same. */
    default void unanswered(List<Claim> claims, Command command, DecisionListener listener) {}

    /** Decides on this node. For a shared store that means by the failure policy, and in memory it is the usual way. */
    List<Verdict> decideAlone(List<Claim> claims);

    /** As {@link #peek}, but it fails if the backend doesn't answer. */
    default CompletableFuture<Verdict> peekStored(Claim claim) {
        return Commands.peek(backend(), claim, source());
    }

    /**
     * Finds the callers whose key has this among several parts, and who may have counts under the rule. Unlike the other
     * methods it blocks, and throws {@link StoreUnavailableException}.
     */
    default List<FoundCaller> callersWith(Rule rule, Caller.Value part) {
        return List.of();
    }

    /** Drops what this node knows of a caller whose buckets were cleared. */
    default void forget(Rule rule, Caller caller, List<Bucket> buckets) {}

    /** Drops what this node keeps of them for an outage. */
    default void drop(ResetCallers reset) {}
}
