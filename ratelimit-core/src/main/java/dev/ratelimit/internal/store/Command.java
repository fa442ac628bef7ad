package dev.ratelimit.internal.store;

import dev.ratelimit.internal.caller.Caller;
import java.util.List;

/** Steps that a backend runs atomically. */
public record Command(Op op, List<Step> steps) {

    /** The Lua script numbers these in the same order. */
    public enum Op {
        /** Charges every step, or none if an enforced one has no room. */
        ACQUIRE,
        /** Reads as if asking for the amount, and changes nothing. */
        PEEK,
        /** Stores the state as of now, so that a coming change of rate doesn't reach into the past. */
        TOUCH,
        /** Charges whether or not there is room. */
        CHARGE,
        REFUND,
        RENEW,
        CLEAR,
        /** Has one step, which is a {@link RecordAccess}. */
        RECORD
    }

    /**
     * One bucket of one caller.
     *
     * @param claim steps with the same number are next to one another, and stand or fall together, even in shadow. Only
     *     an acquisition can fail, so elsewhere the number just ties a limit's fair shares to it.
     * @param stamp says which earlier charge a refund is of, or is a slot's id
     */
    public record Step(Caller caller, Bucket bucket, int claim, boolean shadow, long amount, long stamp) {}

    /** The same operation on several buckets of one caller. */
    public static Command on(Op op, Caller caller, List<? extends Bucket> buckets, long amount) {
        return new Command(
                op,
                buckets.stream()
                        .map(bucket -> new Step(caller, bucket, 0, false, amount, 0))
                        .toList());
    }

    /** Any of its callers: all are in one partition. */
    public Caller caller() {
        return steps.get(0).caller();
    }
}
