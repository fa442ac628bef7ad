package dev.ratelimit.internal.store;

/** Hears of every decision. It never blocks or throws. */
public interface Observer {

    /** A verdict that was remembered has the claim of an earlier call, so this call's comes beside it. */
    void decided(Claim claim, Verdict verdict);

    /** More units were charged, or with a negative number some were given back. */
    void amended(Claim claim, long deltaUnits);
}
