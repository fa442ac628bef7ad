package dev.ratelimit.internal.shared;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.Expiry;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.InFlightBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.SlotBucket;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.store.Verdict.Source;
import dev.ratelimit.internal.store.Verdict.Status;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Refuses a repeat of a refused request without asking the store, until its retry time or for one second. Only an exact
 * repeat matches, so a cheaper request or another plan is always asked about. While the store is unavailable a known
 * refusal holds for its whole length.
 */
public final class RememberedRefusals {

    private static final int CAPACITY = 100_000;
    private static final long FRESH_MICROS = Limit.SECOND_MICROS;

    private record Key(String rule, String caller) {
        static Key of(Claim claim) {
            return new Key(claim.rule().id(), claim.callerAndMember());
        }
    }

    private record Refusal(List<Claim> claims, List<Verdict> verdicts, Verdict own, long atMicros, long lastsMicros) {
        static Refusal of(List<Claim> claims, List<Verdict> verdicts, Verdict own, long atMicros, long lastsMicros) {
            return new Refusal(
                    claims.stream().map(Claim::anonymous).toList(),
                    verdicts.stream().map(Refusal::anonymous).toList(),
                    anonymous(own),
                    atMicros,
                    lastsMicros);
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

    private final MicroClock clock;
    private final boolean answerRepeats;
    private final Cache<Key, Refusal> refusals = newCache();
    // Bans are kept a second time here, so that no flood of refused callers can push one out before an outage.
    private final Cache<Key, Refusal> bans = newCache();

    private static Cache<Key, Refusal> newCache() {
        return Caffeine.newBuilder()
                .maximumSize(CAPACITY)
                .expireAfter(Expiry.writing((Key key, Refusal refusal) ->
                        Duration.of(refusal.lastsMicros() + FRESH_MICROS, ChronoUnit.MICROS)))
                .executor(Runnable::run)
                .build();
    }

    public RememberedRefusals(MicroClock clock, boolean answerRepeats) {

        this.clock = clock;
        this.answerRepeats = answerRepeats;
    }

    long nowMicros() {
        return clock.nowMicros();
    }

    /** Null unless the store has just refused these very claims. */
    @Nullable
    List<Verdict> repeatedBy(List<Claim> claims, long nowMicros) {
        for (int i = 0; answerRepeats && i < claims.size() && refusals.estimatedSize() > 0; i++) {
            Refusal known = refusals.getIfPresent(Key.of(claims.get(i)));
            long age = known == null ? -1 : nowMicros - known.atMicros();
            if (known != null
                    && age >= 0
                    && age < Math.min(FRESH_MICROS, known.lastsMicros())
                    && known.isRepeatedBy(claims)) {
                List<Verdict> repeated = new ArrayList<>(claims.size());
                known.verdicts().forEach(verdict -> repeated.add(aged(verdict, age)));
                return repeated;
            }
        }
        return null;
    }

    /** Hears one of the verdicts that the store gave on the claims. */
    void note(Verdict verdict, List<Claim> claims, List<Verdict> verdicts, long askedMicros) {
        long lastsMicros = verdict.status() == Status.REFUSED && verdict.blocks() ? certainMicros(verdict) : 0;
        if (lastsMicros > 0) {
            Refusal refusal = Refusal.of(claims, verdicts, verdict, askedMicros, lastsMicros);
            refusals.put(Key.of(verdict.claim()), refusal);
            if (verdict.ban() != null) {
                bans.put(Key.of(verdict.claim()), refusal);
            }
        } else if (verdict.status() == Status.ALLOWED && refusals.estimatedSize() + bans.estimatedSize() > 0) {
            forget(Key.of(verdict.claim()));
        }
    }

    private void forget(Key key) {
        refusals.invalidate(key);
        bans.invalidate(key);
    }

    /**
     * How long a refusal is sure to hold. A slot may come free and a counter may get a higher ceiling at any moment, and a request in
     * flight may turn out not to count.
     */
    private static long certainMicros(Verdict verdict) {
        if ((verdict.requestsInFlight() > 0 || verdict.isRefusedByCounter()) && verdict.ban() == null) {
            return 0;
        }
        List<Bucket> buckets = verdict.claim().budget().buckets();
        return IntStream.range(0, buckets.size())
                .filter(i -> !(buckets.get(i) instanceof SlotBucket || buckets.get(i) instanceof InFlightBucket))
                .mapToObj(verdict.readings()::get)
                .filter(reading -> reading.fit() == Reading.Fit.LATER)
                .mapToLong(Reading::waitMicros)
                .max()
                .orElse(0);
    }

    /** For a claim that the store left unanswered: the refusal that is known to hold still, or else that it is unavailable. */
    Verdict upheldInOutage(Claim claim) {
        Verdict verdict = Verdict.uncounted(claim, Status.UNAVAILABLE);
        Refusal known = claim.isEnforced()
                ? Optional.ofNullable(refusals.getIfPresent(Key.of(claim)))
                        .orElseGet(() -> bans.getIfPresent(Key.of(claim)))
                : null;
        if (known == null) {
            return verdict;
        }
        Claim refused = known.own().claim();
        long age = Math.max(0, clock.nowMicros() - known.atMicros());
        Verdict upheld = aged(known.own(), age);
        boolean stillApplies =
                refused.budget().buckets().equals(claim.budget().buckets()) && claim.cost() >= refused.cost();
        return age < known.lastsMicros() && (stillApplies || upheld.ban() != null) ? upheld : verdict;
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

    /** No refund lifts a ban, so its second copy stays, in case the store fails next. */
    void amended(Claim claim, Amendment amendment) {
        if (amendment.op() != Command.Op.CHARGE) {
            refusals.invalidate(Key.of(claim));
        }
    }

    /** For a caller whose buckets were cleared. Under a shared limit each member has a refusal of their own. */
    void forget(Rule rule, String caller) {
        forget(new Key(rule.id(), caller));
        if (rule.isDivided()) {
            refusals.asMap().keySet().removeIf(key -> key.caller().startsWith(caller));
        }
    }
}
