package dev.ratelimit.internal.store;

/** A later change to what a verdict granted. */
public record Amendment(Type type, long units) {

    public static final Amendment RELEASE_SLOTS = new Amendment(Type.RELEASE_SLOTS, 1);
    public static final Amendment RENEW_SLOTS = new Amendment(Type.RENEW_SLOTS, 1);
    public static final Amendment CLEAR = new Amendment(Type.CLEAR, 0);

    public enum Type {
        REFUND,
        DEBT,
        RELEASE_SLOTS,
        RENEW_SLOTS,
        CLEAR
    }

    public boolean isOfSlots() {
        return type == Type.RELEASE_SLOTS || type == Type.RENEW_SLOTS;
    }

    /** Charges more units, or with a negative number gives some back. */
    public static Amendment by(long deltaUnits) {
        return new Amendment(deltaUnits < 0 ? Type.REFUND : Type.DEBT, Math.abs(deltaUnits));
    }
}
