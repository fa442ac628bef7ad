package dev.ratelimit.internal.store;

/**
 * A later change to what a verdict granted: to its slots, or else to its rates.
 *
 * @param confirmed so many units of an estimate are final now. A negative number turns final units into an estimate.
 */
public record Amendment(Command.Op op, boolean isOfSlots, long units, long confirmed) {
    public static final Amendment RELEASE_SLOTS = new Amendment(Command.Op.REFUND, true, 1, 0);
    public static final Amendment RENEW_SLOTS = new Amendment(Command.Op.RENEW, true, 1, 0);
    public static final Amendment CLEAR = new Amendment(Command.Op.CLEAR, false, 0, 0);

    /** Charges more units, or with a negative number gives some back. */
    public static Amendment by(long deltaUnits) {
        return new Amendment(deltaUnits < 0 ? Command.Op.REFUND : Command.Op.CHARGE, false, Math.abs(deltaUnits), 0);
    }

    public Amendment confirming(long estimated) {
        return new Amendment(op, isOfSlots, units, estimated);
    }
}
