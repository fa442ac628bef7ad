package dev.ratelimit.internal.store;

import org.jspecify.annotations.Nullable;

/** A feature that stands between a claim and the store. A budget lists only those that its rule uses. */
public interface Layer {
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

    /** Undoes an answer of its own, whose work never began. Returns false if that is for the store to do. */
    default boolean takeBack(Verdict granted) {
        return false;
    }

    /** Returns false if that is for the store to do. */
    default boolean amend(Verdict granted, Amendment amendment) {
        return false;
    }
}
