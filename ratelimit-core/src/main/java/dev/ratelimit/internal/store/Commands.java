package dev.ratelimit.internal.store;

import static java.util.concurrent.CompletableFuture.completedFuture;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Function;

/** Turns claims into commands, and the readings that answer those into verdicts. */
public final class Commands {
    private static final long SLOT_ID_BOUND = 1L << 48;

    private Commands() {}

    public static Command acquiring(List<Claim> claims) {
        List<Command.Step> steps = new ArrayList<>(claims.isEmpty() ? 0 : claims.size() * stepsOf(claims.get(0)));
        for (int i = 0; i < claims.size(); i++) {
            Claim claim = claims.get(i);
            List<Bucket> buckets = claim.budget().buckets();
            for (int at = 0; at < buckets.size(); at++) {
                Bucket bucket = buckets.get(at);
                long slotId = bucket instanceof SlotBucket || bucket instanceof InFlightBucket
                        ? ThreadLocalRandom.current().nextLong(SLOT_ID_BOUND)
                        : 0;
                // A claim that may still wait must not start a ban, so it only checks it. A claim that reserves needs
                // no such care: it waits only for requests in flight, and no ban starts while there are any.
                boolean holdsBanBack = bucket instanceof BanBucket
                        && claim.mayWait()
                        && !claim.budget().reserves();
                long amount = holdsBanBack ? 0 : bucket.amountFor(claim.cost());
                add(new Command.Step(claim.caller(), bucket, i, !claim.isEnforced(), amount, slotId), claim, steps);
            }
        }
        return new Command(Command.Op.ACQUIRE, steps);
    }

    /**
     * Adds the step. If the limit is divided between callers, a second step does the same to the limit's fair shares.
     */
    private static void add(Command.Step step, Claim claim, List<Command.Step> steps) {
        steps.add(step);
        if (claim.member() != null) {
            Bucket shares = ShareBucket.of(claim.rule(), (LimitBucket) step.bucket(), claim.member());
            steps.add(
                    new Command.Step(step.caller(), shares, step.claim(), step.shadow(), step.amount(), step.stamp()));
        }
    }

    public static List<Verdict> verdicts(List<Claim> claims, List<Reading> readings, Verdict.Source source) {
        if (claims.size() == 1) {
            return List.of(verdict(claims.get(0), readings, source));
        }
        List<Verdict> verdicts = new ArrayList<>(claims.size());
        int from = 0;
        for (Claim claim : claims) {
            int to = from + stepsOf(claim);
            verdicts.add(verdict(claim, readings.subList(from, to), source));
            from = to;
        }
        if (Verdict.anyBlocks(verdicts)) {
            verdicts.replaceAll(verdict -> Verdict.of(verdict.claim(), verdict.readings(), source, false));
        }
        return verdicts;
    }

    /** How many steps of an acquisition are this claim's. */
    public static int stepsOf(Claim claim) {
        return claim.budget().buckets().size() * (claim.member() == null ? 1 : 2);
    }

    private static Verdict verdict(Claim claim, List<Reading> readings, Verdict.Source source) {
        return Verdict.of(claim, claim.member() == null ? readings : withoutShares(readings), source, true);
    }

    /** To everything above this class, a refusal by a limit's shares is that limit's own. */
    private static List<Reading> withoutShares(List<Reading> pairs) {
        List<Reading> folded = new ArrayList<>(pairs.size() / 2);
        for (int i = 0; i < pairs.size(); i += 2) {
            Reading own = pairs.get(i);
            Reading share = pairs.get(i + 1);
            long waitMicros = Math.max(share.waitMicros(), own.fit() == Reading.Fit.LATER ? own.waitMicros() : 0);
            boolean stands = share.fit() == Reading.Fit.NOW || own.fit() == Reading.Fit.NEVER;
            folded.add(stands ? own : own.withRemaining(0).withWait(Reading.Fit.LATER, waitMicros));
        }
        return folded;
    }

    /**
     * Gives the verdicts that an acquisition would have had if it was granted. They name its slots, so that those can
     * be freed when no answer came.
     */
    public static List<Verdict> asIfGranted(List<Claim> claims, Command acquisition, Verdict.Source source) {
        List<Reading> stamps = acquisition.steps().stream()
                .map(step -> new Reading(Reading.Fit.NOW, 0, 0, 0, 0, 0, 0, step.stamp()))
                .toList();
        return verdicts(claims, stamps, source);
    }

    /** As {@link Store#amend}. */
    public static CompletableFuture<Verdict> amend(
            Function<Command, CompletableFuture<List<Reading>>> backend, Verdict granted, Amendment amendment) {
        Claim claim = granted.claim();
        List<LimitBucket> limits = claim.budget().limits();
        List<Command.Step> steps = new ArrayList<>(limits.size());
        for (int i = 0; i < limits.size(); i++) {
            if (limits.get(i) instanceof SlotBucket == amendment.isOfSlots()
                    && !(limits.get(i) instanceof CounterBucket)) {
                Reading charged = granted.readings().get(i);

                add(
                        new Command.Step(claim.caller(), limits.get(i), i, false, amendment.units(), charged.stamp()),
                        claim,
                        steps);
            }
        }
        if (steps.isEmpty()) {
            return completedFuture(granted);
        }
        return backend.apply(new Command(amendment.op(), steps))
                .handle((readings, failure) -> failure == null
                        ? amended(granted, steps, readings)
                        : Verdict.uncounted(claim, Verdict.Status.UNAVAILABLE));
    }

    private static Verdict amended(Verdict granted, List<Command.Step> steps, List<Reading> readings) {
        List<Reading> all = new ArrayList<>(granted.readings());
        for (int i = 0; i < steps.size(); i++) {

            if (!(steps.get(i).bucket() instanceof ShareBucket)) {
                all.set(steps.get(i).claim(), readings.get(i));
            }
        }
        return new Verdict(granted.claim(), granted.status(), all, granted.source(), true);
    }

    /** The verdict that the claim would get. It fails if the backend doesn't answer. */
    public static CompletableFuture<Verdict> peek(Backend backend, Claim claim, Verdict.Source source) {
        List<Command.Step> steps = claim.budget().buckets().stream()
                .map(bucket -> new Command.Step(claim.caller(), bucket, 0, false, bucket.amountFor(claim.cost()), 0))
                .toList();
        CompletableFuture<List<Reading>> answer =
                steps.isEmpty() ? completedFuture(List.of()) : backend.submit(new Command(Command.Op.PEEK, steps));
        return answer.thenApply(readings -> Verdict.of(claim, readings, source, false));
    }
}
