package dev.ratelimit.internal.failure;

import dev.ratelimit.internal.rule.FailurePolicy;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Meter;
import dev.ratelimit.internal.store.Patience;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.store.Verdict.Status;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.IntSupplier;

/** Applies each rule's {@code on-failure} policy to the claims that the shared store left unanswered. */
public final class FailoverStore implements Store {

    private final Store shared;
    private final Store backstop;
    private final IntSupplier instances;
    private final BiFunction<String, Meter, Meter> regionShare;

    /**
     * Creates the store.
     *
     * @param backstop outlives each outage, so that a flapping Redis gives no fresh allowance
     * @param regionShare gives a caller's meter at this region's last known share
     */
    public FailoverStore(
            Store shared, Store backstop, IntSupplier instances, BiFunction<String, Meter, Meter> regionShare) {
        this.shared = shared;
        this.backstop = backstop;
        this.instances = instances;
        this.regionShare = regionShare;
    }

    @Override
    public List<Verdict> acquire(List<Claim> claims, Patience patience) {
        List<Verdict> verdicts = shared.acquire(claims, patience);
        for (Verdict verdict : verdicts) {
            if (verdict.status() == Status.UNAVAILABLE) {
                return applyPolicies(verdicts);
            }
        }
        return verdicts;
    }

    private List<Verdict> applyPolicies(List<Verdict> verdicts) {
        List<Claim> localClaims = verdicts.stream()
                .filter(verdict -> fellTo(FailurePolicy.LOCAL, verdict))
                .map(verdict -> nodeShare(verdict.claim()))
                .toList();
        Iterator<Verdict> local = localClaims.isEmpty()
                ? Collections.emptyIterator()
                : backstop.acquire(localClaims, new Patience()).iterator();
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
        return claim.budget().meters().stream()
                .anyMatch(meter -> meter.limit().count() == 0
                        || (meter.kind().isRate()
                                && claim.cost() > meter.limit().burst()));
    }

    private Claim nodeShare(Claim claim) {
        int nodes = instances.getAsInt();
        Budget budget = claim.budget();
        List<Meter> meters = budget.meters().stream()
                .map(meter -> regionShare.apply(claim.caller(), meter))
                .map(meter -> meter.withSize(
                        part(meter.limit().count(), nodes), part(meter.limit().burst(), nodes)))
                .toList();
        return new Claim(new Budget(budget.rule(), meters, budget.isShadow()), claim.caller(), claim.cost());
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
    public void amend(Verdict granted, Amendment amendment, Patience patience) {
        (granted.source() == Verdict.Source.FALLBACK ? backstop : shared).amend(granted, amendment, patience);
    }

    @Override
    public List<Reading> execute(Command command) {
        if (command.op() == Command.Op.CLEAR) {
            backstop.execute(command);
        }
        return shared.execute(command);
    }
}
