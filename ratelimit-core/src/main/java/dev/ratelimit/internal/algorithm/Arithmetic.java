package dev.ratelimit.internal.algorithm;

import java.math.BigInteger;

/** Whole-number arithmetic that stays within what Lua's doubles hold exactly. */
public final class Arithmetic {

    /** A century in microseconds. Results stop here, so that adding the present time stays below 2^53. */
    public static final long CEILING = 3_155_760_000_000_000L;
    /** Use stops here, so that it fits in six bytes. */
    public static final long MAX_USED = 100_000_000_000_000L;

    private Arithmetic() {}

    public record Division(long quotient, long remainder) {

        public long roundedUp() {
            return remainder > 0 ? quotient + 1 : quotient;
        }
    }

    /** A division takes as long as the rest of a token bucket's arithmetic, and most of them give zero. */
    static Division divide(long a, long b) {
        long quotient = a >= 0 && a < b ? 0 : a / b;
        return new Division(quotient, a - quotient * b);
    }

    /** Divides {@code a * b} by {@code c} without overflow. */
    public static Division mulDiv(long a, long b, long c) {
        return isSmallProduct(a, b) ? divide(a * b, c) : mulDivOfLarge(a, b, c);
    }

    /** Divides {@code a * b - less} by {@code c} without overflow, and rounds up. */
    static long mulDivUp(long a, long b, long less, long c) {
        if (isSmallProduct(a, b)) {
            return -Math.floorDiv(less - a * b, c);
        }
        Division whole = mulDivOfLarge(a, b, c);
        return whole.quotient() - Math.floorDiv(less - whole.remainder(), c);
    }

    private static boolean isSmallProduct(long a, long b) {
        return Math.multiplyHigh(a, b) == 0 && a * b >= 0 && a * b < CEILING;
    }

    private static Division mulDivOfLarge(long a, long b, long c) {
        if ((double) a * (double) b / (double) c >= (double) CEILING) {
            return new Division(CEILING, 0);
        }
        long product = a * b;
        if (Math.multiplyHigh(a, b) == 0 && product >= 0) {
            return divide(product, c);
        }
        BigInteger[] result =
                BigInteger.valueOf(a).multiply(BigInteger.valueOf(b)).divideAndRemainder(BigInteger.valueOf(c));
        return new Division(result[0].longValue(), result[1].longValue());
    }
}
