package dev.ratelimit.internal.store;

import java.util.List;

/** Hears of every decision. It never blocks or throws. */
public interface Observer {

    /** The claim is passed separately, because a remembered verdict carries the claim of an earlier call. */
    void decided(Claim claim, Verdict verdict);

    /** Called once for a request that an operator's block has refused. {@link #decided} doesn't hear of it. */
    void blocked(List<Claim> claims);

    /** More units were charged, or with a negative number some were given back. */
    void amended(Claim claim, long deltaUnits);
}
