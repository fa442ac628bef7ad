package dev.ratelimit.internal.store;

import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** A feature that stands between a claim and the store. A budget lists only those that its rule uses. */
public interface Layer {
    /** One that takes nothing, so that asking it and peeking are the same. */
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

    /** Null to leave the claim to the store. */
    default @Nullable Verdict answer(Claim claim) {
        return null;
    }

    /** As {@link #answer}, without taking anything. */
    default @Nullable Verdict peek(Claim claim) {
        return null;
    }

    /** Sees the store's verdict, and gives the one that stands. */
    default Verdict heard(Verdict verdict) {
        return verdict;
    }

    /** A caller's bucket as this node last knew it, for when the store can't be asked. */
    default LimitBucket lastKnown(String caller, LimitBucket bucket) {
        return bucket;
    }

    /** Says what kind of work runs in a slot. It must not block. */
    default void name(Verdict granted, Object route) {}

    /** The work in a slot has done its client no good. It must not block. */
    default void fail(Verdict granted) {}

    /** The work in a slot stands still meanwhile, for another rule's turn. It must not block. */
    default void pause(Verdict granted, CompletableFuture<?> until) {}

    /** Undoes an answer of its own, whose work never began. Returns false if that is for the store to do. */
    default boolean takeBack(Verdict granted) {
        return false;
    }

    /** Returns false if that is for the store to do. */
    default boolean amend(Verdict granted, Amendment amendment) {
        return false;
    }
}
