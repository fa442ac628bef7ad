package dev.ratelimit.internal.store;

import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A feature that stands between a claim and the store. A budget lists only those that its rule uses. */
public interface Layer {
    /** Makes a layer whose answers charge nothing, so that answering and peeking are the same. */
    static Layer answering(Function<Claim, @Nullable Verdict> answers) {
        return new Layer() {
            @Override
            public @Nullable Verdict answer(Claim claim) {
                return answers.apply(claim);
            }

            @Override
            public @Nullable Verdict peek(Claim claim) {
                return answers.apply(claim);
            }
        };
    }

    /** Decides the claim on this node, or returns null to leave it to the store. */
    default @Nullable Verdict answer(Claim claim) {
        return null;
    }

    /** As {@link #answer}, without taking anything. */
    default @Nullable Verdict peek(Claim claim) {
        return null;
    }

    /** Sees the store's verdict, and gives the one that stands. */
    default Verdict onVerdict(Verdict verdict) {
        return verdict;
    }

    /** A caller's bucket as this node last knew it, for when the store can't be asked. */
    default LimitBucket lastKnown(String caller, LimitBucket bucket) {
        return bucket;
    }

    /** Says what kind of work runs in a slot. It must not block. */
    default void name(Verdict granted, Object route) {}

    /** The work in a slot has failed, or its client has given up. This must not block. */
    default void fail(Verdict granted) {}

    /** The work in a slot waits for another rule until the future completes. This must not block. */
    default void pause(Verdict granted, CompletableFuture<?> until) {}

    /** Undoes a grant of this layer whose work never began. Returns false if the store must undo it. */
    default boolean takeBack(Verdict granted) {
        return false;
    }

    /** Applies an amendment to a grant of this layer. Returns false if the store must apply it. */
    default boolean amend(Verdict granted, Amendment amendment) {
        return false;
    }
}
