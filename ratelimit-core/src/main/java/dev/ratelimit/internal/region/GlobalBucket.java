package dev.ratelimit.internal.region;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.algorithm.Usage;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.RateBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.SlotBucket;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.time.ZoneId;

/** One caller under one global limit. Its text says all that another region needs in order to take part. */
record GlobalBucket(String caller, LimitBucket bucket) {
    static GlobalBucket parse(String text, Shares shares, ZoneId zone) {
        String[] words = text.split(" ", -1);
        Limit whole = new Limit(
                Long.parseLong(words[3]),
                Long.parseLong(words[4]),
                Long.parseLong(words[5]),
                Integer.parseInt(words[6]));
        return new GlobalBucket(
                words[0],
                shares.movingBucket(LimitBucket.of(
                        words[1], "", Bucket.Kind.valueOf(words[2]), whole, Long.parseLong(words[7]), zone)));
    }

    String loanBookId() {
        return requireNonNull(bucket.share()).id();
    }

    Limit whole() {
        return requireNonNull(bucket.share()).whole();
    }

    long fixed() {
        return bucket.limit().count();
    }

    /** What a region keeps however idle it is: a twentieth of its fixed share, and room for one unit. */
    long floor() {
        return Math.max(Math.max(1, fixed() / 20), shareToHold(1));
    }

    /** The burst moves in proportion. Rounding down keeps the sum of bursts within the whole. */
    Limit limitAt(long count) {
        long moved = scale(count - fixed(), whole().burst(), whole().count(), RoundingMode.FLOOR);
        return whole().withSize(count, Math.max(0, bucket.limit().burst() + moved));
    }

    /** The smallest share that covers what the caller has spent here. */
    long spent(Reading reading, long nowMicros) {
        long queuedMicros = reading.resetAtMicros() - nowMicros;
        long units = bucket.kind() == Bucket.Kind.LEAKY_BUCKET
                ? scale(queuedMicros, reading.count(), whole().periodMicros(), RoundingMode.FLOOR)
                : reading.burst() - reading.remaining();
        return units <= 0 ? 0 : shareToHold(units);
    }

    private long shareToHold(long units) {
        long overBurst = units - bucket.limit().burst();
        return Math.max(0, fixed() + scale(overBurst, whole().count(), whole().burst(), RoundingMode.CEILING));
    }

    /** How long a unit can go on counting after it was spent. */
    long horizonMicros() {
        LimitBucket global = bucket.with(whole(), null);
        return global instanceof RateBucket rate ? Usage.unused(rate, 0).horizonMicros(rate) : SlotBucket.LIFE_MICROS;
    }

    /** {@code a * b / c}, capped where Lua's numbers stop being exact. */
    static long scale(long a, long b, long c, RoundingMode rounding) {
        return BigDecimal.valueOf(a)
                .multiply(BigDecimal.valueOf(b))
                .divide(BigDecimal.valueOf(c), 0, rounding)
                .min(BigDecimal.valueOf(1L << 52))
                .longValue();
    }

    /** Part of the stored format. */
    @Override
    public String toString() {
        Limit whole = whole();
        return caller + " " + bucket.id() + " " + bucket.kind() + " " + whole.count() + " " + whole.burst() + " "
                + whole.periodMicros() + " " + whole.months() + " " + bucket.maxWaitMicros();
    }
}
