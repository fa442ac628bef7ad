package dev.ratelimit.internal.rule;

/** How far use may go beyond an allowance and the credit. */
public record Overage(long amount, Unit unit) {

    public static final Overage NONE = new Overage(0, Unit.UNITS);
    static final int MAX_PERCENT = 10_000;

    public enum Unit {
        UNITS,
        PERCENT,
        UNLIMITED
    }

    public long unitsBeyond(long allowance) {
        return switch (unit) {
            case UNITS -> amount;
            case PERCENT -> allowance * amount / 100;
            case UNLIMITED -> Limit.UNLIMITED_COUNT;
        };
    }

    /** As it ends a limit's text. */
    @Override
    public String toString() {
        return equals(NONE)
                ? ""
                : " overage " + (unit == Unit.UNLIMITED ? "unlimited" : amount + (unit == Unit.PERCENT ? "%" : ""));
    }
}
