package dev.ratelimit.internal.store;

import java.util.List;

/**
 * A store's answer to one claim, and the hold on what it granted.
 *
 * @param readings one for each meter of the claim's budget; none if no store was asked
 * @param charged false for a claim that had room but was sent together with one that had none
 */
public record Verdict(Claim claim, Status status, List<Reading> readings, Source source, boolean charged) {

    public enum Status {
        ALLOWED,
        REFUSED,
        NEVER_FITS,
        UNAVAILABLE
    }

    public enum Source {
        REDIS,
        MEMORY,
        LEASE,
        REMEMBERED,
        FALLBACK
    }

    public static Verdict of(Claim claim, List<Reading> readings, Source source, boolean groupAllowed) {
        Status status = Status.ALLOWED;
        for (Reading reading : readings) {
            if (reading.fit() == Reading.Fit.NEVER) {
                status = Status.NEVER_FITS;
            } else if (reading.fit() == Reading.Fit.LATER && status == Status.ALLOWED) {
                status = Status.REFUSED;
            }
        }
        return new Verdict(claim, status, readings, source, groupAllowed && status == Status.ALLOWED);
    }

    /** An answer that rests on no count. */
    public static Verdict uncounted(Claim claim, Status status) {
        return new Verdict(claim, status, List.of(), Source.FALLBACK, false);
    }

    /** Whether this verdict stops the request. */
    public boolean blocks() {
        return status != Status.ALLOWED && claim.isEnforced();
    }

    /** Until every meter that refused has room. */
    public long retryMicros() {
        long longest = 0;
        for (Reading reading : readings) {
            if (reading.fit() == Reading.Fit.LATER) {
                longest = Math.max(longest, reading.waitMicros());
            }
        }
        return longest;
    }
}
