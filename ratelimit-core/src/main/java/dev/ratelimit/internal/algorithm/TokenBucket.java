package dev.ratelimit.internal.algorithm;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.RateBucket;
import java.nio.LongBuffer;

/**
 * Keeps what is used rather than what is left, so that a raised limit applies at once.
 *
 * <p>Refill is exact. Each microsecond adds {@code count} to {@code progress}, and each {@code period} of progress
 * gives one token back. At 3/s, 400,000 µs make 1,200,000: one token, with 200,000 carried. The next token is then
 * (1,000,000 - 200,000) / 3 = 266,667 µs away, rounded up.
 */
public class TokenBucket implements Usage {

    protected final Bucket bucket;
    protected final long now;
    protected long used;
    private long progress;
    private long at;
    // Names the present stretch of not being full. Tokens charged before it have come back already.
    private long busySince;
    // Tells debt, which must be repaid, from use under a larger limit, which is forgiven.
    private boolean overdrawn;

    TokenBucket(Bucket bucket, long now) {
        this.bucket = bucket;
        this.now = now;
        this.at = now;
    }

    @Override
    public Usage at(Bucket current, long time) {
        return refillInto(new TokenBucket(current, time));
    }

    final TokenBucket refillInto(TokenBucket next) {
        Limit limit = next.bucket.limit();
        next.at = Math.max(at, next.now);
        long owed = overdrawn || ((RateBucket) next.bucket).share() != null ? used : Math.min(used, limit.burst());
        Arithmetic.Division refill = Arithmetic.mulDiv(next.at - at, limit.count(), limit.periodMicros());
        Arithmetic.Division carried = Arithmetic.divide(progress + refill.remainder(), limit.periodMicros());
        owed -= refill.quotient() + carried.quotient();
        if (owed > 0) {
            next.used = owed;
            next.progress = carried.remainder();
            next.busySince = busySince;
            next.overdrawn = overdrawn;
        }
        return next;
    }

    /** Until this many tokens have come back. */
    final long timeFor(long tokens) {
        Limit limit = bucket.limit();
        if (tokens <= 0 || limit.count() == 0) {
            return 0;
        }
        return at - now + Arithmetic.mulDivUp(tokens, limit.periodMicros(), progress, limit.count());
    }

    @Override
    public long waitFor(long cost) {
        return timeFor(used + cost - bucket.limit().burst());
    }

    @Override
    public long remaining() {
        return bucket.limit().burst() - used;
    }

    @Override
    public long untilWhole() {
        return timeFor(used);
    }

    @Override
    public long horizonMicros(RateBucket rate) {
        Limit limit = rate.limit();
        return Arithmetic.mulDiv(limit.burst(), limit.periodMicros(), limit.count())
                .roundedUp();
    }

    @Override
    public long charge(long units, long slotId) {
        if (used == 0) {
            busySince = at;
        }
        used = Math.min(used + units, Arithmetic.MAX_USED);
        overdrawn = used > bucket.limit().burst();
        return busySince;
    }

    @Override
    public void refund(long units, long stamp) {
        if (stamp == busySince) {
            used = Math.max(0, used - units);
            progress = used == 0 ? 0 : progress;
        }
    }

    @Override
    public boolean isBucket() {
        return true;
    }

    @Override
    public boolean takeOver(Usage changed) {
        if (!(changed instanceof TokenBucket copy)) {
            return false;
        }
        used = copy.used;
        progress = copy.progress;
        at = copy.at;
        busySince = copy.busySince;
        overdrawn = copy.overdrawn;
        return true;
    }

    @Override
    public void writeTo(LongBuffer fields) {
        fields.put(used).put(progress).put(at).put(busySince).put(overdrawn ? 1 : 0);
    }

    @Override
    public void readFrom(LongBuffer fields) {
        used = fields.get();
        progress = fields.get();
        at = fields.get();
        busySince = fields.get();
        overdrawn = fields.get() != 0;
    }
}
