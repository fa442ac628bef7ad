package dev.ratelimit.internal.store;

/** Shared by all of one request's store calls, so that it waits out at most one timeout. */
public final class Patience {

    private volatile boolean spent;

    /** For background work that sends its amendments and doesn't wait for them. */
    public static Patience none() {
        Patience patience = new Patience();
        patience.spend();
        return patience;
    }

    public boolean isSpent() {
        return spent;
    }

    public void spend() {
        spent = true;
    }
}
