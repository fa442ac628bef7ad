package dev.ratelimit.internal.algorithm;

import dev.ratelimit.internal.rule.Limit;
import java.nio.LongBuffer;

/** One period in a wallet. One that a wallet has stored is never changed, but replaced by a copy. */
public final class Spending {

    /** How long after its end a period still takes refunds, and what nodes have served alone. */
    public static final long GRACE_MICROS = 3600 * Limit.SECOND_MICROS;

    static final int FIELDS = 7;
    static final long RUNNING = -1;

    final long startMicros;
    long endMicros;
    long allowance;
    long allowanceUsed;
    long creditUsed;
    long overage;
    /** {@link #RUNNING} until the period has ended. */
    long creditCarried = RUNNING;

    Spending(long startMicros, long endMicros, long allowance) {
        this.startMicros = startMicros;
        this.endMicros = endMicros;
        this.allowance = allowance;
    }

    static Spending readFrom(LongBuffer fields) {
        Spending read = new Spending(fields.get(), fields.get(), fields.get());
        read.allowanceUsed = fields.get();
        read.creditUsed = fields.get();
        read.overage = fields.get();
        read.creditCarried = fields.get();
        return read;
    }

    void writeTo(LongBuffer fields) {
        fields.put(startMicros).put(endMicros).put(allowance);
        fields.put(allowanceUsed).put(creditUsed).put(overage).put(creditCarried);
    }

    Spending copy() {
        Spending copy = new Spending(startMicros, endMicros, allowance);
        copy.allowanceUsed = allowanceUsed;
        copy.creditUsed = creditUsed;
        copy.overage = overage;
        copy.creditCarried = creditCarried;
        return copy;
    }

    long used() {
        return allowanceUsed + creditUsed + overage;
    }

    long allowanceLeft() {
        return Math.max(0, allowance - allowanceUsed);
    }

    boolean isRunning() {
        return creditCarried == RUNNING;
    }

    /** For credit that has moved after the period's end. */
    void carry(long units) {
        creditCarried = isRunning() ? RUNNING : Math.max(0, creditCarried + units);
    }

    boolean isFinalAt(long nowMicros) {
        return nowMicros >= endMicros + GRACE_MICROS;
    }
}
