package dev.ratelimit.internal.store;

/** Hears of every decision. It never blocks or throws. */
public interface Observer {

    /** The claim is passed separately, because a remembered verdict carries the claim of an earlier call. */
    void decided(Claim claim, Verdict verdict);

    /** More units were charged, or with a negative number some were given back. */
    void amended(Claim claim, long deltaUnits);
}
