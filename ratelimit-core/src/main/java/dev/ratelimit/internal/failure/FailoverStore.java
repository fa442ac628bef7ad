package dev.ratelimit.internal.failure;

import dev.ratelimit.internal.rule.FailurePolicy;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.store.Verdict.Status;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.UnaryOperator;

/** Applies each rule's {@code on-failure} policy to the claims that the shared store left unanswered. */
public final class FailoverStore implements Store {

    private final Store shared;
    private final Backstop backstop;
    private final UnaryOperator<Verdict> knownRefusals;

    private final BiFunction<String, LimitBucket, LimitBucket> regionShare;

    /**
     * Creates the store.
     *
     * @param knownRefusals turns an unanswered claim into a refusal, if this node knows of one that still holds
     * @param regionShare gives a caller's bucket at this region's last known share
     */
    public FailoverStore(
            Store shared,
            Backstop backstop,
            UnaryOperator<Verdict> knownRefusals,
            BiFunction<String, LimitBucket, LimitBucket> regionShare) {
        this.shared = shared;
        this.backstop = backstop;
        this.knownRefusals = knownRefusals;

        this.regionShare = regionShare;
    }

    @Override
    public CompletableFuture<List<Verdict>> acquire(List<Claim> claims) {
        CompletableFuture<List<Verdict>> answer = shared.acquire(claims);
        return answer.isDone() && !anyUnanswered(answer.join())
                ? answer
                : answer.thenApply(verdicts -> anyUnanswered(verdicts) ? applyPolicies(verdicts) : verdicts);
    }

    private static boolean anyUnanswered(List<Verdict> verdicts) {
        for (int i = 0; i < verdicts.size(); i++) {
            if (verdicts.get(i).status() == Status.UNAVAILABLE) {
                return true;
            }
        }
        return false;
    }

    /** Decides as in an outage, for a request that must not wait for Redis. */
    public List<Verdict> decideAlone(List<Claim> claims) {
        return applyPolicies(claims.stream()
                .map(claim -> Verdict.uncounted(claim, Status.UNAVAILABLE))
                .toList());
    }

    /** The verdict that a claim would get in an outage. */
    public Verdict peekAlone(Claim claim) {
        return applyPolicies(
                        List.of(Verdict.uncounted(claim, Status.UNAVAILABLE)),
                        local -> List.of(backstop.peek(claim, regionShare)))
                .get(0);
    }

    private List<Verdict> applyPolicies(List<Verdict> answers) {
        return applyPolicies(answers, local -> backstop.decide(local, regionShare));
    }

    private List<Verdict> applyPolicies(List<Verdict> answers, Function<List<Claim>, List<Verdict>> decideLocally) {
        List<Verdict> verdicts = answers.stream().map(knownRefusals).toList();
        List<Claim> localClaims = verdicts.stream()
                .filter(verdict -> fellTo(FailurePolicy.LOCAL, verdict))
                .map(Verdict::claim)
                .toList();
        Iterator<Verdict> local = localClaims.isEmpty()
                ? Collections.emptyIterator()
                : decideLocally.apply(localClaims).iterator();
        List<Verdict> decided = new ArrayList<>(verdicts.size());
        for (Verdict verdict : verdicts) {
            Claim claim = verdict.claim();
            if (fellTo(FailurePolicy.LOCAL, verdict)) {
                decided.add(withTrueFit(local.next(), claim));
            } else if (fellTo(FailurePolicy.OPEN, verdict)) {
                decided.add(Verdict.uncounted(claim, Status.ALLOWED));
            } else {
                decided.add(verdict);
            }
        }
        return decided;
    }

    /** A cost that could never fit needs no Redis to refuse, whatever the policy. */
    private static boolean fellTo(FailurePolicy policy, Verdict verdict) {
        return verdict.status() == Status.UNAVAILABLE
                && policy
                        == (neverFits(verdict.claim())
                                ? FailurePolicy.LOCAL
                                : verdict.claim().budget().rule().onFailure());
    }

    private static boolean neverFits(Claim claim) {
        return claim.budget().neverFits(claim.cost());
    }

    /** What doesn't fit this node's part at all may well fit once Redis is back, so the caller is told to retry. */
    private static Verdict withTrueFit(Verdict local, Claim whole) {
        if (local.status() != Status.NEVER_FITS || neverFits(whole)) {
            return local;
        }
        List<Reading> readings = local.readings().stream()
                .map(reading -> reading.fit() == Reading.Fit.NEVER
                        ? reading.withWait(Reading.Fit.LATER, Limit.SECOND_MICROS)
                        : reading)
                .toList();
        return Verdict.of(local.claim(), readings, local.source(), false);
    }

    @Override
    public CompletableFuture<Verdict> amend(Verdict granted, Amendment amendment) {
        return granted.source() == Verdict.Source.FALLBACK
                ? backstop.amend(granted, amendment)
                : shared.amend(granted, amendment);
    }
}
