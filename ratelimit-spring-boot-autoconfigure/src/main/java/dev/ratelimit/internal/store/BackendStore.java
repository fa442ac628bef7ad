package dev.ratelimit.internal.store;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.store.Command.Op;
import dev.ratelimit.internal.store.Command.Step;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Turns claims into commands, one for each partition and sent side by side, and readings into verdicts. */
public final class BackendStore implements Store {

    private static final long SLOT_ID_BOUND = 1L << 48;

    private final Backend backend;
    private final Waiter waiter;
    private final Verdict.Source source;

    public BackendStore(Backend backend, Waiter waiter, Verdict.Source source) {
        this.backend = backend;
        this.waiter = waiter;
        this.source = source;
    }

    @Override
    public List<Verdict> acquire(List<Claim> claims, Patience patience) {
        if (patience.isSpent()) {
            return verdicts(claims, null);
        }
        if (!inOnePartition(claims)) {
            return acquireSideBySide(claims, patience);
        }
        CompletableFuture<List<Reading>> answer = backend.submit(acquisition(claims));
        awaitWith(patience, answer);
        return verdicts(claims, readingsOf(answer));
    }

    @Override
    public void amend(Verdict granted, Amendment amendment, Patience patience) {
        Amendment.Type type = amendment.type();
        boolean onSlots = type == Amendment.Type.RELEASE_SLOTS || type == Amendment.Type.RENEW_SLOTS;
        List<Meter> meters = granted.claim().budget().meters();
        List<Step> steps = new ArrayList<>(meters.size());
        for (int i = 0; i < meters.size(); i++) {
            Meter meter = meters.get(i);
            if (onSlots ? meter.kind() == Meter.Kind.SLOTS : meter.kind().isRate()) {
                steps.add(new Step(
                        granted.claim().caller(),
                        meter,
                        0,
                        false,
                        amendment.units(),
                        granted.readings().get(i).stamp()));
            }
        }
        if (steps.isEmpty()) {
            return;
        }
        Op op = switch (type) {
            case REFUND, RELEASE_SLOTS -> Op.REFUND;
            case DEBT -> Op.CHARGE;
            case RENEW_SLOTS -> Op.RENEW;
            case CLEAR -> Op.CLEAR;
        };
        CompletableFuture<List<Reading>> answer = backend.submit(new Command(op, steps));
        if (!patience.isSpent()) {
            awaitWith(patience, answer);
        }
    }

    @Override
    public List<Reading> execute(Command command) {
        CompletableFuture<List<Reading>> answer = backend.submit(command);
        waiter.await(answer);
        List<Reading> readings = readingsOf(answer);
        if (readings == null) {
            throw new StoreUnavailableException("Redis is unavailable", null);
        }
        return readings;
    }

    private boolean inOnePartition(List<Claim> claims) {
        for (int i = 1; i < claims.size(); i++) {
            if (backend.partitionOf(claims.get(i).caller())
                    != backend.partitionOf(claims.get(0).caller())) {
                return false;
            }
        }
        return true;
    }

    private List<Verdict> acquireSideBySide(List<Claim> claims, Patience patience) {
        List<List<Claim>> groups = List.copyOf(claims.stream()
                .collect(Collectors.groupingBy(claim -> backend.partitionOf(claim.caller())))
                .values());
        List<CompletableFuture<List<Reading>>> answers =
                groups.stream().map(group -> backend.submit(acquisition(group))).toList();
        awaitWith(patience, CompletableFuture.allOf(answers.toArray(CompletableFuture<?>[]::new)));
        Map<Claim, Verdict> byClaim = new HashMap<>();
        for (int i = 0; i < groups.size(); i++) {
            verdicts(groups.get(i), readingsOf(answers.get(i)))
                    .forEach(verdict -> byClaim.put(verdict.claim(), verdict));
        }
        return claims.stream().map(claim -> requireNonNull(byClaim.get(claim))).toList();
    }

    private void awaitWith(Patience patience, CompletableFuture<?> answer) {
        if (!waiter.await(answer)) {
            patience.spend();
        }
    }

    private static @Nullable List<Reading> readingsOf(CompletableFuture<List<Reading>> answer) {
        if (!answer.isDone()) {
            answer.cancel(false);
        }
        return answer.isCompletedExceptionally() ? null : answer.join();
    }

    private static Command acquisition(List<Claim> claims) {
        List<Step> steps = new ArrayList<>(claims.size() * 2);
        for (int i = 0; i < claims.size(); i++) {
            Claim claim = claims.get(i);
            for (Meter meter : claim.budget().meters()) {
                boolean slot = meter.kind() == Meter.Kind.SLOTS;
                long slotId = slot ? ThreadLocalRandom.current().nextLong(SLOT_ID_BOUND) : 0;
                long amount = meter.kind().isRate() ? claim.cost() : 1;
                steps.add(new Step(claim.caller(), meter, i, !claim.isEnforced(), amount, slotId));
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
            int to = from + claim.budget().meters().size();
            verdicts.add(Verdict.of(claim, readings.subList(from, to), source, true));
            from = to;
        }
        if (verdicts.stream().anyMatch(Verdict::blocks)) {
            verdicts.replaceAll(verdict -> Verdict.of(verdict.claim(), verdict.readings(), source, false));
        }
        return verdicts;
    }
}
