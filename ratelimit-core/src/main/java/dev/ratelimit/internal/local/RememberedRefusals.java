package dev.ratelimit.internal.local;

import static java.util.concurrent.CompletableFuture.completedFuture;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.Expiry;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.SlotBucket;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.store.Verdict.Source;
import dev.ratelimit.internal.store.Verdict.Status;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;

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
            return new Key(claim.budget().rule().id(), claim.asker());
        }
    }

    private record Refusal(List<Claim> claims, List<Verdict> verdicts, Verdict own, long atMicros) {
        static Refusal of(List<Claim> claims, List<Verdict> verdicts, Verdict own, long atMicros) {
            return new Refusal(
                    claims.stream().map(Claim::anonymous).toList(),
                    verdicts.stream().map(Refusal::anonymous).toList(),
                    anonymous(own),
                    atMicros);
        }

        private static Verdict anonymous(Verdict verdict) {
            return new Verdict(
                    verdict.claim().anonymous(),
                    verdict.status(),
                    verdict.readings(),
                    verdict.source(),
                    verdict.charged());
        }

        boolean isRepeatedBy(List<Claim> others) {
            boolean same = others.size() == claims.size();
            for (int i = 0; same && i < claims.size(); i++) {
                same = claims.get(i).equals(others.get(i).anonymous());
            }
            return same;
        }
    }

    private final Store delegate;
    private final MicroClock clock;
    private final boolean answerRepeats;
    private final Cache<Key, Refusal> refusals = newCache();
    // Kept a second time, so that no flood of refused callers can push out a ban before an outage.
    private final Cache<Key, Refusal> bans = newCache();

    private static Cache<Key, Refusal> newCache() {
        return Caffeine.newBuilder()
                .maximumSize(CAPACITY)
                .expireAfter(Expiry.writing((Key key, Refusal refusal) ->
                        Duration.of(refusal.own().retryMicros() + FRESH_MICROS, ChronoUnit.MICROS)))
                .executor(Runnable::run)
                .build();
    }

    public RememberedRefusals(Store delegate, MicroClock clock, boolean answerRepeats) {
        this.delegate = delegate;
        this.clock = clock;
        this.answerRepeats = answerRepeats;
    }

    @Override
    public CompletableFuture<List<Verdict>> acquire(List<Claim> claims) {
        // Read before asking, so that a refusal is never remembered past its true retry time.
        long now = clock.nowMicros();
        boolean anyKnown = false;
        for (int i = 0; i < claims.size() && refusals.estimatedSize() > 0; i++) {
            Claim claim = claims.get(i);
            Refusal known = refusals.getIfPresent(Key.of(claim));
            anyKnown |= known != null;
            if (known != null && answerRepeats && known.isRepeatedBy(claims)) {
                long age = now - known.atMicros();
                if (age >= 0 && age < Math.min(FRESH_MICROS, known.own().retryMicros())) {
                    List<Verdict> repeated = new ArrayList<>(claims.size());
                    for (Verdict verdict : known.verdicts()) {
                        repeated.add(aged(verdict, age));
                    }
                    return completedFuture(repeated);
                }
            }
        }
        boolean mayBeOutdated = anyKnown;
        return delegate.acquire(claims).thenApply(verdicts -> remember(claims, verdicts, now, mayBeOutdated));
    }

    private List<Verdict> remember(List<Claim> claims, List<Verdict> verdicts, long now, boolean anyKnown) {
        for (Verdict verdict : verdicts) {
            if (verdict.blocks() && verdict.status() == Status.REFUSED && hasKnownRetryTime(verdict)) {
                Refusal refusal = Refusal.of(claims, verdicts, verdict, now);
                refusals.put(Key.of(verdict.claim()), refusal);
                if (verdict.ban() != null) {
                    bans.put(Key.of(verdict.claim()), refusal);
                }
            } else if (verdict.status() == Status.ALLOWED
                    && (anyKnown || verdict.claim().budget().ban() != null)) {
                refusals.invalidate(Key.of(verdict.claim()));
                bans.invalidate(Key.of(verdict.claim()));
            }
        }
        return verdicts;
    }

    /** A slot may come free at any moment. */
    private static boolean hasKnownRetryTime(Verdict verdict) {

        List<Bucket> buckets = verdict.claim().budget().buckets();
        return IntStream.range(0, buckets.size())
                .anyMatch(i -> verdict.readings().get(i).fit() == Reading.Fit.LATER
                        && !(buckets.get(i) instanceof SlotBucket));
    }

    /** For a claim that Redis left unanswered, the refusal that is known to hold still, if there is one. */
    public Verdict upheldInOutage(Verdict verdict) {
        Claim claim = verdict.claim();
        Refusal known = verdict.status() == Status.UNAVAILABLE && claim.isEnforced()
                ? Optional.ofNullable(refusals.getIfPresent(Key.of(claim)))
                        .orElseGet(() -> bans.getIfPresent(Key.of(claim)))
                : null;
        if (known == null) {
            return verdict;
        }
        Claim refused = known.own().claim();
        Verdict upheld = aged(known.own(), Math.max(0, clock.nowMicros() - known.atMicros()));
        boolean stillApplies =
                refused.budget().buckets().equals(claim.budget().buckets()) && claim.cost() >= refused.cost();
        return upheld.blocks() && (stillApplies || upheld.ban() != null) ? upheld : verdict;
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
    public CompletableFuture<Verdict> amend(Verdict granted, Amendment amendment) {
        if (amendment.type() != Amendment.Type.REFUND && amendment.type() != Amendment.Type.CLEAR) {
            return delegate.amend(granted, amendment);
        }
        // Now for the claim that follows without waiting, and again for a refusal that was on its way.
        forgetUnlessBanned(granted.claim());
        return delegate.amend(granted, amendment)
                .whenComplete((amended, failure) -> forgetUnlessBanned(granted.claim()));
    }

    /** No refund lifts a ban, and it must hold if Redis fails next. */
    private void forgetUnlessBanned(Claim claim) {
        refusals.asMap()
                .computeIfPresent(Key.of(claim), (key, known) -> known.own().ban() == null ? null : known);
    }

    /** For a caller whose buckets were cleared. */
    public void forget(String caller) {
        Stream.of(refusals, bans)
                .forEach(cache ->
                        cache.asMap().keySet().removeIf(key -> key.caller().startsWith(caller)));
    }
}
