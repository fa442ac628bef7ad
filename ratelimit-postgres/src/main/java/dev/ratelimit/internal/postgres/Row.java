package dev.ratelimit.internal.postgres;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.algorithm.Interpreter;
import dev.ratelimit.internal.algorithm.StoredUsage;
import dev.ratelimit.internal.algorithm.Usage;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Booking;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Command;
import org.jspecify.annotations.Nullable;

/** One bucket of one caller, during a transaction. */
final class Row {
    private static final long MARGIN_SECONDS = 60;
    // A new expiry changes the index, and then the row can't be rewritten in place. So it is kept longer than it must
    // be.
    private static final int SPARE_LIFE_PARTS = 4;

    enum State {
        MISSING,
        LOCKED,
        /** Another transaction has it. */
        BUSY
    }

    final String id;
    private State state = State.MISSING;
    // Until the first step says what kind of bucket it is.
    private byte @Nullable [] unread;
    private long keptUntilSeconds;
    private @Nullable Usage usage;
    private long untilWholeMicros = -1;

    Row(String id) {
        this.id = id;
    }

    /** Part of the stored format. */
    static String idOf(Command.Step step) {
        return step.bucket() instanceof Booking
                ? ofWallet(step.bucket().id(), step.caller())
                : idOf(step.caller(), step.bucket());
    }

    static String idOf(String caller, Bucket bucket) {
        return caller + ":" + bucket.id();
    }

    /** The rule comes first, so that its wallets lie together in the index. */
    static String ofWallet(String walletId, String caller) {
        return walletId + "/" + caller;
    }

    void locked(byte[] stored, long keepUntilSeconds) {
        state = State.LOCKED;
        unread = stored;
        keptUntilSeconds = keepUntilSeconds;
    }

    void exists() {
        state = state == State.MISSING ? State.BUSY : state;
    }

    State state() {
        return state;
    }

    boolean isChanged() {
        return untilWholeMicros >= 0;
    }

    /** A row that can't be read starts afresh. */
    @Nullable
    Usage usage(Bucket bucket, long now, Runnable onUnreadable) {
        if (unread != null) {
            usage = StoredUsage.read(bucket, unread, now);
            unread = null;
            if (usage == null) {
                onUnreadable.run();
            }
        }
        return usage;
    }

    Interpreter.Cell cell(Command.Step step, long now, Runnable onUnreadable) {
        return new Interpreter.Cell(step, usage(step.bucket(), now, onUnreadable), now) {
            @Override
            protected void save(Usage changed) {
                Row.this.usage = changed;
                untilWholeMicros = changed.untilWhole();
            }
        };
    }

    byte[] bytes() {
        return StoredUsage.write(requireNonNull(usage));
    }

    long keepUntilSeconds(long nowSeconds) {
        long needed = untilWholeMicros / Limit.SECOND_MICROS + MARGIN_SECONDS;
        long wanted = needed + needed / SPARE_LIFE_PARTS + MARGIN_SECONDS;
        long left = keptUntilSeconds - nowSeconds;
        return left > needed && left < 2 * wanted ? keptUntilSeconds : nowSeconds + wanted;
    }
}
