package dev.ratelimit.internal.local;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.Expiry;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Meter;
import dev.ratelimit.internal.store.MicroClock;
import dev.ratelimit.internal.store.Patience;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.store.Verdict.Source;
import dev.ratelimit.internal.store.Verdict.Status;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.IntStream;

/**
 * Refuses a repeat of a refused request without asking Redis, until its retry time or for one second. Only an exact
 * repeat matches, so a cheaper request or another plan is always asked about. While Redis is unavailable a known
 * refusal holds for its whole length.
 */
public final class RememberedRefusals implements Store {

    private static final int CAPACITY = 100_000;
    private static final long FRESH_MICROS = Limit.SECOND_MICROS;

    private record Key(String rule, String caller) {
        static Key of(Claim claim) {
            return new Key(claim.budget().rule().id(), claim.caller());
        }
    }

    private record Refusal(List<Claim> claims, List<Verdict> verdicts, Verdict own, long atMicros) {}

    private final Store delegate;
    private final MicroClock clock;
    private final boolean answerRepeats;
    private final Cache<Key, Refusal> refusals = Caffeine.newBuilder()
            .maximumSize(CAPACITY)
            .expireAfter(Expiry.writing((Key key, Refusal refusal) ->
                    Duration.of(refusal.own().retryMicros() + FRESH_MICROS, ChronoUnit.MICROS)))
            .executor(Runnable::run)
            .build();

    public RememberedRefusals(Store delegate, MicroClock clock, boolean answerRepeats) {
        this.delegate = delegate;
        this.clock = clock;
        this.answerRepeats = answerRepeats;
    }

    @Override
    public List<Verdict> acquire(List<Claim> claims, Patience patience) {
        // Read before asking, so that a refusal is never remembered past its true retry time.
        long now = clock.nowMicros();
        boolean anyKnown = false;
        for (Claim claim : claims) {
            Refusal known = refusals.getIfPresent(Key.of(claim));
            anyKnown |= known != null;
            if (known != null && answerRepeats && known.claims().equals(claims)) {
                long age = now - known.atMicros();
                if (age >= 0 && age < Math.min(FRESH_MICROS, known.own().retryMicros())) {
                    return known.verdicts().stream()
                            .map(verdict -> aged(verdict, age))
                            .toList();
                }
            }
        }
        List<Verdict> verdicts = delegate.acquire(claims, patience);
        for (Verdict verdict : verdicts) {
            if (verdict.blocks() && verdict.status() == Status.REFUSED && hasKnownRetryTime(verdict)) {
                refusals.put(Key.of(verdict.claim()), new Refusal(claims, verdicts, verdict, now));
            } else if (anyKnown && verdict.status() == Status.ALLOWED) {
                refusals.invalidate(Key.of(verdict.claim()));
            }
        }
        return anyKnown
                ? verdicts.stream().map(verdict -> upheldInOutage(verdict, now)).toList()
                : verdicts;
    }

    /** A slot may come free at any moment. */
    private static boolean hasKnownRetryTime(Verdict verdict) {
        return refusedBy(verdict, kind -> kind != Meter.Kind.SLOTS);
    }

    private static boolean refusedBy(Verdict verdict, Predicate<Meter.Kind> kind) {
        List<Meter> meters = verdict.claim().budget().meters();
        return IntStream.range(0, meters.size())
                .anyMatch(i -> verdict.readings().get(i).fit() == Reading.Fit.LATER
                        && kind.test(meters.get(i).kind()));
    }

    private Verdict upheldInOutage(Verdict verdict, long now) {
        Claim claim = verdict.claim();
        Refusal known = verdict.status() == Status.UNAVAILABLE && claim.isEnforced()
                ? refusals.getIfPresent(Key.of(claim))
                : null;
        if (known == null) {
            return verdict;
        }
        Claim refused = known.own().claim();
        Verdict upheld = aged(known.own(), Math.max(0, now - known.atMicros()));
        boolean stillApplies =
                refused.budget().meters().equals(claim.budget().meters()) && claim.cost() >= refused.cost();
        return upheld.blocks() && (stillApplies || refusedBy(upheld, kind -> kind == Meter.Kind.BAN))
                ? upheld
                : verdict;
    }

    private static Verdict aged(Verdict verdict, long ageMicros) {
        if (verdict.readings().isEmpty()) {
            return Verdict.uncounted(verdict.claim(), Status.ALLOWED);
        }
        List<Reading> readings = new ArrayList<>(verdict.readings().size());
        for (Reading reading : verdict.readings()) {
            long wait = Math.max(0, reading.waitMicros() - ageMicros);
            readings.add(reading.withWait(
                    wait == 0 && reading.fit() == Reading.Fit.LATER ? Reading.Fit.NOW : reading.fit(), wait));
        }
        return Verdict.of(verdict.claim(), readings, Source.REMEMBERED, false);
    }

    @Override
    public void amend(Verdict granted, Amendment amendment, Patience patience) {
        delegate.amend(granted, amendment, patience);
        if (amendment.type() == Amendment.Type.REFUND || amendment.type() == Amendment.Type.CLEAR) {
            // No refund lifts a ban, and it must hold if Redis fails next.
            refusals.asMap()
                    .computeIfPresent(
                            Key.of(granted.claim()),
                            (key, known) -> refusedBy(known.own(), kind -> kind == Meter.Kind.BAN) ? known : null);
        }
    }

    @Override
    public List<Reading> execute(Command command) {
        List<Reading> readings = delegate.execute(command);
        if (command.op() == Command.Op.CLEAR) {
            refusals.asMap().keySet().removeIf(key -> key.caller().equals(command.caller()));
        }
        return readings;
    }
}
