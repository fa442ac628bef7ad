package dev.ratelimit.internal.failure;

import dev.ratelimit.internal.rule.FailurePolicy;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Verdict;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.function.Function;

/** Applies each rule's {@code on-failure} policy to claims that the shared store left unanswered. */
public final class Failover {
    private Failover() {}

    /**
     * Gives a verdict for each.
     *
     * @param verdicts unavailable, but for the refusals that are known to hold still
     * @param backstop decides the claims under {@code on-failure: local}
     */
    public static List<Verdict> decide(List<Verdict> verdicts, Function<List<Claim>, List<Verdict>> backstop) {
        List<Claim> localClaims = verdicts.stream()
                .filter(verdict -> fellTo(FailurePolicy.LOCAL, verdict))
                .map(Verdict::claim)
                .toList();
        Iterator<Verdict> local = localClaims.isEmpty()
                ? Collections.emptyIterator()
                : backstop.apply(localClaims).iterator();
        List<Verdict> decided = new ArrayList<>(verdicts.size());
        for (Verdict verdict : verdicts) {
            Claim claim = verdict.claim();
            if (fellTo(FailurePolicy.LOCAL, verdict)) {
                decided.add(withTrueFit(local.next(), claim));
            } else {
                decided.add(
                        fellTo(FailurePolicy.OPEN, verdict)
                                ? Verdict.uncounted(claim, Verdict.Status.ALLOWED)
                                : verdict);
            }
        }
        return decided;
    }

    /** A cost that could never fit needs no store to refuse, whatever the policy. */
    private static boolean fellTo(FailurePolicy policy, Verdict verdict) {
        return verdict.status() == Verdict.Status.UNAVAILABLE
                && policy
                        == (neverFits(verdict.claim())
                                ? FailurePolicy.LOCAL
                                : verdict.claim().budget().rule().onFailure());
    }

    private static boolean neverFits(Claim claim) {
        return claim.budget().neverFits(claim.cost());
    }

    /** What doesn't fit this node's part at all may well fit once the store is back, so the caller is told to retry. */
    private static Verdict withTrueFit(Verdict local, Claim whole) {
        if (local.status() != Verdict.Status.NEVER_FITS || neverFits(whole)) {
            return local;
        }
        List<Reading> readings = local.readings().stream()
                .map(reading -> reading.fit() == Reading.Fit.NEVER
                        ? reading.withWait(Reading.Fit.LATER, Limit.SECOND_MICROS)
                        : reading)
                .toList();
        return Verdict.of(local.claim(), readings, local.source(), false);
    }
}
