package dev.ratelimit.internal.store;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.store.Command.Op;
import dev.ratelimit.internal.store.Command.Step;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Turns claims into commands, one for each partition and sent side by side, and readings into verdicts. */
public final class BackendStore implements Store {

    private static final long SLOT_ID_BOUND = 1L << 48;

    private final Backend backend;

    private final Verdict.Source source;
    private final Listener listener;

    /** Hears what the backend has said, and what it may have done without saying so. */
    public interface Listener {
        Listener NONE = new Listener() {};

        default void answered(Verdict verdict) {}

        /** The verdict holds the slots that an unanswered command asked for. */
        default void mayHaveTakenSlots(Verdict verdict) {}
    }

    public BackendStore(Backend backend, Verdict.Source source) {
        this(backend, source, Listener.NONE);
    }

    public BackendStore(Backend backend, Verdict.Source source, Listener listener) {
        this.listener = listener;
        this.backend = backend;

        this.source = source;
    }

    @Override
    public CompletableFuture<List<Verdict>> acquire(List<Claim> claims) {
        return inOnePartition(claims) ? acquireTogether(claims) : acquireSideBySide(claims);
    }

    @Override
    public CompletableFuture<Verdict> amend(Verdict granted, Amendment amendment) {
        Amendment.Type type = amendment.type();
        boolean onSlots = type == Amendment.Type.RELEASE_SLOTS || type == Amendment.Type.RENEW_SLOTS;
        List<LimitBucket> limits = granted.claim().budget().limits();
        List<Step> steps = new ArrayList<>(limits.size());
        for (int i = 0; i < limits.size(); i++) {
            if (limits.get(i) instanceof SlotBucket == onSlots) {
                steps.add(new Step(
                        granted.claim().caller(),
                        limits.get(i),
                        i,
                        false,
                        amendment.units(),
                        granted.readings().get(i).stamp()));
                addShare(granted.claim(), steps);
            }
        }
        if (steps.isEmpty()) {
            return completedFuture(granted);
        }
        Op op = switch (type) {
            case REFUND, RELEASE_SLOTS -> Op.REFUND;
            case DEBT -> Op.CHARGE;
            case RENEW_SLOTS -> Op.RENEW;
            case CLEAR -> Op.CLEAR;
        };
        return backend.submit(new Command(op, steps))
                .handle((readings, failure) -> failure == null
                        ? amended(granted, steps, readings)
                        : Verdict.uncounted(granted.claim(), Verdict.Status.UNAVAILABLE));
    }

    /** If the claim's limit is shared, its last step is followed by the same on its shares. */
    private static void addShare(Claim claim, List<Step> steps) {
        Member member = claim.member();
        if (member != null) {
            Step own = steps.get(steps.size() - 1);
            steps.add(new Step(
                    own.caller(),
                    FairBucket.beside((LimitBucket) own.bucket(), member),
                    own.claim(),
                    own.shadow(),
                    own.amount(),
                    own.stamp()));
        }
    }

    /** To everything above this class, a refusal by a limit's shares is that limit's own. */
    private static List<Reading> withoutShares(List<Step> steps, List<Reading> readings) {
        List<Reading> folded = new ArrayList<>(readings.size());
        for (int i = 0; i < steps.size(); i++) {
            Reading reading = readings.get(i);
            if (!(steps.get(i).bucket() instanceof FairBucket)) {
                folded.add(reading);
            } else if (reading.fit() != Reading.Fit.NOW && readings.get(i - 1).fit() != Reading.Fit.NEVER) {
                Reading own = readings.get(i - 1);
                long waitMicros = Math.max(reading.waitMicros(), own.fit() == Reading.Fit.LATER ? own.waitMicros() : 0);
                folded.set(folded.size() - 1, own.withRemaining(0).withWait(Reading.Fit.LATER, waitMicros));
            }
        }
        return folded;
    }

    private Verdict amended(Verdict granted, List<Step> steps, List<Reading> readings) {
        List<Reading> all = new ArrayList<>(granted.readings());
        for (int i = 0; i < steps.size(); i++) {
            if (!(steps.get(i).bucket() instanceof FairBucket)) {
                all.set(steps.get(i).claim(), readings.get(i));
            }
        }
        Verdict amended = new Verdict(granted.claim(), granted.status(), all, granted.source(), true);
        if (steps.get(0).bucket() instanceof RateBucket) {
            listener.answered(amended);
        }
        return amended;
    }

    private boolean inOnePartition(List<Claim> claims) {
        for (int i = 1; i < claims.size(); i++) {
            if (!backend.partitionOf(claims.get(i).caller())
                    .equals(backend.partitionOf(claims.get(0).caller()))) {
                return false;
            }
        }
        return true;
    }

    private CompletableFuture<List<Verdict>> acquireTogether(List<Claim> claims) {
        Command command = acquisition(claims);
        CompletableFuture<List<Reading>> answer = backend.submit(command);
        boolean sent = !answer.isCompletedExceptionally();
        return answer.handle((readings, failure) -> {
            List<Verdict> verdicts = verdicts(
                    claims,
                    readings == null || !anyShared(claims) ? readings : withoutShares(command.steps(), readings));
            for (int i = 0; i < verdicts.size(); i++) {
                if (readings != null) {
                    listener.answered(verdicts.get(i));
                } else if (sent && claims.get(i).budget().hasSlots()) {
                    listener.mayHaveTakenSlots(asIfGranted(command, i, claims.get(i)));
                }
            }
            return verdicts;
        });
    }

    private static boolean anyShared(List<Claim> claims) {
        for (int i = 0; i < claims.size(); i++) {
            if (claims.get(i).member() != null) {
                return true;
            }
        }
        return false;
    }

    private Verdict asIfGranted(Command command, int claimNumber, Claim claim) {
        List<Reading> stamps = command.steps().stream()
                .filter(step -> step.claim() == claimNumber && !(step.bucket() instanceof FairBucket))
                .map(step -> new Reading(Reading.Fit.NOW, 0, 0, 0, 0, 0, 0, step.stamp()))
                .toList();
        return Verdict.of(claim, stamps, source, true);
    }

    private CompletableFuture<List<Verdict>> acquireSideBySide(List<Claim> claims) {
        List<CompletableFuture<List<Verdict>>> answers =
                claims.stream()
                        .collect(Collectors.groupingBy(claim -> backend.partitionOf(claim.caller())))
                        .values()
                        .stream()
                        .map(this::acquireTogether)
                        .toList();
        return CompletableFuture.allOf(answers.toArray(CompletableFuture<?>[]::new))
                .thenApply(all -> answers.stream()
                        .flatMap(answer -> answer.join().stream())
                        .sorted(Comparator.comparingInt(verdict -> claims.indexOf(verdict.claim())))
                        .toList());
    }

    private static Command acquisition(List<Claim> claims) {
        List<Step> steps = new ArrayList<>(claims.size() * 2);
        for (int i = 0; i < claims.size(); i++) {
            Claim claim = claims.get(i);
            for (Bucket bucket : claim.budget().buckets()) {
                long slotId = bucket instanceof SlotBucket
                        ? ThreadLocalRandom.current().nextLong(SLOT_ID_BOUND)
                        : 0;
                long amount =
                        bucket instanceof BanBucket && claim.maxWaitMicros() > 0 ? 0 : bucket.amountFor(claim.cost());
                steps.add(new Step(claim.caller(), bucket, i, !claim.isEnforced(), amount, slotId));
                addShare(claim, steps);
            }
        }
        return new Command(Op.ACQUIRE, steps);
    }

    private List<Verdict> verdicts(List<Claim> claims, @Nullable List<Reading> readings) {
        if (readings == null) {
            return claims.stream()
                    .map(claim -> Verdict.uncounted(claim, Verdict.Status.UNAVAILABLE))
                    .toList();
        }
        if (claims.size() == 1) {
            return List.of(Verdict.of(claims.get(0), readings, source, true));
        }
        List<Verdict> verdicts = new ArrayList<>(claims.size());
        int from = 0;
        for (Claim claim : claims) {
            int to = from + claim.budget().buckets().size();
            verdicts.add(Verdict.of(claim, readings.subList(from, to), source, true));
            from = to;
        }
        if (verdicts.stream().anyMatch(Verdict::blocks)) {
            verdicts.replaceAll(verdict -> Verdict.of(verdict.claim(), verdict.readings(), source, false));
        }
        return verdicts;
    }
}
