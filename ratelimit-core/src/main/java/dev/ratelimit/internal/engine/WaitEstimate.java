package dev.ratelimit.internal.engine;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.CounterBucket;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.RateBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.SlotBucket;
import dev.ratelimit.internal.store.Verdict;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;

/**
 * What the store's last verdict says of when a caller's limits will have room. It never says later than the truth, so
 * nobody is turned away who could have been served.
 *
 * <p>Under {@code 10/s}, a refusal says that one token comes in 40 ms. Then six come in 540 ms at the earliest.
 */
record WaitEstimate(Verdict verdict, long atNanos) {

    /** From now until the rates have given so many units. */
    long microsUntil(long units) {
        long longest = 0;
        for (int i = 0; !isBanned() && i < verdict.limits().size(); i++) {
            longest = Math.max(longest, microsUntil(units, i));
        }
        return longest;
    }

    private long microsUntil(long units, int limit) {
        LimitBucket bucket = verdict.limits().get(limit);
        Reading reading = verdict.readings().get(limit);
        if (bucket instanceof CounterBucket) {
            return reading.fit() == Reading.Fit.LATER ? Math.max(0, reading.waitMicros() - ageMicros()) : 0;
        }
        // The number of units that the reading's wait time is for.
        long timed = reading.fit() == Reading.Fit.NOW
                ? Math.max(0, reading.remaining()) + 1
                : verdict.claim().cost();
        if (reserves() || !waitsInQueue(bucket) || units < timed || reading.count() == 0) {
            return 0;
        }
        double periods = (double) (units - timed) / (double) reading.count();
        double more = (bucket.kind().hasBurst() ? periods : Math.floor(periods))
                * (double) bucket.limit().periodMicros();
        return Math.max(0, (long) ((double) reading.waitMicros() + more) - ageMicros());
    }

    /** A banned caller gains nothing from room, so all their waiters may ask now and be refused. */
    private boolean isBanned() {
        return verdict.ban() != null;
    }

    /** A claim that reserves waits only for the requests in flight, which may end at any moment. */
    private boolean reserves() {
        return verdict.claim().budget().reserves();
    }

    /** What the rates have left, less what is in flight. Once they are spent, all who wait may ask and be refused. */
    private long roomBesideInFlight() {
        long left = verdict.readings().stream()
                .limit(verdict.limits().size())
                .mapToLong(Reading::remaining)
                .min()
                .orElseThrow();
        return left < 1 ? Long.MAX_VALUE : left - verdict.requestsInFlight();
    }

    private static boolean waitsInQueue(LimitBucket bucket) {
        return bucket instanceof RateBucket && bucket.kind() != Bucket.Kind.LEAKY_BUCKET;
    }

    long ageMicros() {
        return TimeUnit.NANOSECONDS.toMicros(System.nanoTime() - atNanos);
    }

    /** Whether so many calls, of so many units together, fitted when the verdict was given. */
    boolean hadRoomFor(int calls, long units) {
        if (isBanned() || reserves()) {
            return isBanned() || roomBesideInFlight() >= calls;
        }
        List<LimitBucket> limits = verdict.limits();
        return IntStream.range(0, limits.size())
                .allMatch(i ->
                        verdict.readings().get(i).remaining() >= (limits.get(i) instanceof SlotBucket ? calls : units));
    }

    boolean lacksSlots() {
        if (isBanned() || reserves()) {
            return !isBanned() && roomBesideInFlight() < 1;
        }
        List<LimitBucket> limits = verdict.limits();
        return IntStream.range(0, limits.size())
                .anyMatch(i -> limits.get(i) instanceof SlotBucket
                        && verdict.readings().get(i).remaining() < 1);
    }

    /** Whether waiting in a queue could turn the verdict's refusal into a grant. A leaky bucket has said that it can't. */
    boolean isWorthWaiting() {
        List<LimitBucket> limits = verdict.limits();
        return verdict.status() == Verdict.Status.REFUSED
                && !isBanned()
                && !verdict.claim().neverFits()
                && IntStream.range(0, limits.size())
                        .noneMatch(i -> (reserves() || limits.get(i).kind() == Bucket.Kind.LEAKY_BUCKET)
                                && verdict.readings().get(i).fit() != Reading.Fit.NOW);
    }

    /** The refusal of a call that would have needed so many units, with those of the calls ahead of it. */
    Verdict refusalOf(long units) {
        List<LimitBucket> limits = verdict.limits();
        List<Reading> readings = new ArrayList<>(verdict.readings());
        int tightest = IntStream.range(0, limits.size())
                .boxed()
                .max(Comparator.<Integer>comparingLong(i -> microsUntil(units, i))
                        .thenComparingLong(i -> -readings.get(i).remaining()))
                .orElseThrow();
        long waitMicros = microsUntil(units, tightest);
        Reading spent = readings.get(tightest).withRemaining(0);
        readings.set(tightest, spent.withWait(Reading.Fit.LATER, waitMicros > 0 ? waitMicros : Limit.SECOND_MICROS));
        return Verdict.of(verdict.claim(), readings, verdict.source(), false);
    }
}
