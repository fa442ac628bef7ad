package dev.ratelimit.internal.origin;

import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Verdict;

/**
 * Takes a long-lived request out of the adaptive limits that its filters passed. An open stream or WebSocket is mostly
 * idle, so counting it as a running call would fill the pool and pass for very high latency.
 *
 * <p>Fixed concurrency limits are left alone, because limiting open connections is what they are for.
 */
public final class AdaptivePermits {
    private AdaptivePermits() {}

    public static boolean areHeldBy(Entry entry) {
        for (Verdict verdict : entry.verdicts()) {
            if (isPermit(verdict)) {
                return true;
            }
        }
        return false;
    }

    /** The account releases the same permits again when the request ends, which a pool ignores. */
    public static void release(Entry entry) {
        for (Verdict verdict : entry.verdicts()) {
            if (isPermit(verdict)) {
                verdict.claim().budget().layers().forEach(layer -> layer.amend(verdict, Amendment.RELEASE_SLOTS));
            }
        }
    }

    private static boolean isPermit(Verdict verdict) {
        return verdict.claim().budget().isAdaptive() && verdict.charged();
    }
}
