package dev.ratelimit.internal.store;

import dev.ratelimit.internal.rule.Limit;
import java.util.List;

/** A wallet as one step of a command names it: whose it is, in which period, and what for. */
public record Booking(WalletBucket wallet, Customer customer, Period period, Purpose purpose, Tally tally)
        implements Bucket {

    /** The expiry of credit that has none. It is in the year 2112, and exact in Lua. Part of the stored format. */
    public static final long NEVER_MICROS = 1L << 52;

    /** The step's amount is in units. */
    public sealed interface Purpose {}

    /** A request, which is refused if there is no room. It alone says what the allowance is. It may leave out the plain buckets. */
    public record Use(boolean looksBack) implements Purpose {}

    /** Units that have been served already. */
    public record Debt() implements Purpose {}

    /** Takes back the latest units of the period. */
    public record Refund() implements Purpose {}

    /** Brings the tally to the amount, and ends it. If its period is final, what is owed goes to {@code present}. */
    public record Settlement(Period present) implements Purpose {}

    /** The reading's stamp is a {@link GrantResult}. */
    public record Grant(long id, long expiresAtMicros) implements Purpose {}

    /** The reading's stamp is what was left. */
    public record Revocation(long id) implements Purpose {}

    /** Notes that the customer is among the rule's until then. */
    public record Listing(long untilMicros) implements Purpose {}

    /** Takes in a new anchor, and what was counted before the rule was billed. */
    public record Review() implements Purpose {}

    /** The Lua script numbers these in the same order. */
    public enum GrantResult {
        ADDED,
        KNOWN,
        OTHER_UNITS,
        EXPIRED,
        TOO_MANY_OPEN,
        TOO_MANY_KEPT;

        public long stamp() {
            return List.of(values()).indexOf(this);
        }

        public static GrantResult ofStamp(long stamp) {
            return List.of(values()).get((int) stamp);
        }
    }

    /**
     * Names a run of one node's bookings, whose sum the wallet keeps. A booking with a lower number than the wallet has seen from
     * that writer comes too late, and is ignored.
     *
     * @param writer zero where no answer can be lost
     * @param answeredUnits what the sum is taken to be if the wallet has none
     */
    public record Tally(long writer, long number, long answeredUnits) {
        public static final Tally NONE = new Tally(0, 0, 0);
    }

    public static Booking of(WalletBucket wallet, Customer customer, Purpose purpose) {
        return new Booking(wallet, customer, customer.period(), purpose, Tally.NONE);
    }

    public Booking with(Purpose otherPurpose, Tally otherTally) {
        return new Booking(wallet, customer, period, otherPurpose, otherTally);
    }

    /** For any purpose but a use. */
    public Command command(String caller, long units) {
        return Command.on(Command.Op.BOOK, caller, List.of(this), units);
    }

    /** Whether it speaks for the present, and so may move the running period's end. */
    public boolean isOfThePresent() {
        return purpose instanceof Use || purpose instanceof Review;
    }

    /** The callers whose plain buckets the wallet takes in. */
    public List<String> formerCallers(String caller) {
        String other = customer.formerCaller();
        boolean looksBack = purpose instanceof Use use ? use.looksBack() : purpose instanceof Review;
        return !looksBack ? List.of() : other == null ? List.of(caller) : List.of(caller, other);
    }

    @Override
    public String id() {
        return wallet.id();
    }

    @Override
    public Kind kind() {
        return Kind.WALLET;
    }

    @Override
    public Limit limit() {
        return wallet.limit();
    }
}
