package dev.ratelimit.internal.failure;

import dev.ratelimit.internal.rule.FailurePolicy;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Budget;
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
import java.util.function.IntSupplier;
import java.util.function.UnaryOperator;

/** Applies each rule's {@code on-failure} policy to the claims that the shared store left unanswered. */
public final class FailoverStore implements Store {

    private final Store shared;
    private final Store backstop;
    private final UnaryOperator<Verdict> knownRefusals;
    private final IntSupplier instances;
    private final BiFunction<String, LimitBucket, LimitBucket> regionShare;

    /**
     * Creates the store.
     *
     * @param backstop in memory, so it answers at once; it outlives each outage, so that a flapping Redis gives no fresh allowance
     * @param knownRefusals turns an unanswered claim into a refusal, if this node knows of one that still holds
     * @param regionShare gives a caller's bucket at this region's last known share
     */
    public FailoverStore(
            Store shared,
            Store backstop,
            UnaryOperator<Verdict> knownRefusals,
            IntSupplier instances,
            BiFunction<String, LimitBucket, LimitBucket> regionShare) {
        this.shared = shared;
        this.backstop = backstop;
        this.knownRefusals = knownRefusals;
        this.instances = instances;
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

    private List<Verdict> applyPolicies(List<Verdict> answers) {
        List<Verdict> verdicts = answers.stream().map(knownRefusals).toList();
        List<Claim> localClaims = verdicts.stream()
                .filter(verdict -> fellTo(FailurePolicy.LOCAL, verdict))
                .map(verdict -> nodeShare(verdict.claim()))
                .toList();
        Iterator<Verdict> local = localClaims.isEmpty()
                ? Collections.emptyIterator()
                : backstop.acquire(localClaims).join().iterator();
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

    private Claim nodeShare(Claim claim) {
        int nodes = instances.getAsInt();
        Budget budget = claim.budget();
        List<LimitBucket> buckets = budget.limits().stream()
                .map(bucket -> regionShare.apply(claim.caller(), bucket))
                .map(bucket -> bucket.withSize(
                        part(bucket.limit().count(), nodes), part(bucket.limit().burst(), nodes)))
                .toList();
        return claim.with(budget.withLimits(buckets), claim.cost());
    }

    private static long part(long whole, int nodes) {
        return whole == 0 ? 0 : Math.max(1, whole / nodes);
    }

    /** A cost above this node's share may well fit once Redis is back, so the caller is told to retry. */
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
        return (granted.source() == Verdict.Source.FALLBACK ? backstop : shared).amend(granted, amendment);
    }
}
