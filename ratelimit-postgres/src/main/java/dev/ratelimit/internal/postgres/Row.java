package dev.ratelimit.internal.postgres;

import dev.ratelimit.internal.algorithm.CounterSteps;
import dev.ratelimit.internal.algorithm.Interpreter;
import dev.ratelimit.internal.algorithm.StoredUsage;
import dev.ratelimit.internal.algorithm.Usage;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.RecordAccess;
import dev.ratelimit.internal.store.StoredRecord;
import org.jspecify.annotations.Nullable;

/** One bucket of one caller, during a transaction. */
final class Row implements CounterSteps.Value {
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
    // The stored bytes, until the first step says what kind of bucket they are. A record or a counter stays as bytes.
    private byte @Nullable [] unread;
    private long keptUntilSeconds;
    private @Nullable Usage usage;
    private long untilWholeMicros = -1;
    private boolean isSet;

    Row(String id) {
        this.id = id;
    }

    /** Part of the stored format. */
    static String idOf(Command.Step step) {
        return step.bucket() instanceof RecordAccess
                ? ofRecord(step.bucket().id(), step.caller().digest())
                : idOf(step.caller().digest(), step.bucket().id());
    }

    static String idOf(String caller, String bucketId) {
        return caller + ":" + bucketId;
    }

    /** The id comes first, so that its records lie together in the index. */
    static String ofRecord(String recordId, String caller) {
        return recordId + "/" + caller;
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
        return untilWholeMicros >= 0 || isSet;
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
            protected void save(Usage changed, long time) {
                Row.this.usage = changed;
                untilWholeMicros = changed.untilWhole();
            }
        };
    }

    byte[] bytes() {
        return usage == null ? get() : StoredUsage.write(usage);
    }

    @Override
    public byte[] get() {
        return unread == null ? StoredRecord.NONE : unread;
    }

    @Override
    public void set(byte[] bytes, long lifeMicros) {
        unread = bytes;
        isSet = true;
        untilWholeMicros = lifeMicros == SAME_LIFE ? untilWholeMicros : lifeMicros;
    }

    boolean isDeleted() {
        return isSet && get().length == 0;
    }

    long keepUntilSeconds(long nowSeconds) {
        if (untilWholeMicros < 0) {
            return keptUntilSeconds;
        }
        long needed = untilWholeMicros / Limit.SECOND_MICROS + MARGIN_SECONDS;
        long wanted = needed + needed / SPARE_LIFE_PARTS + MARGIN_SECONDS;
        long left = keptUntilSeconds - nowSeconds;
        return left > needed && left < 2 * wanted ? keptUntilSeconds : nowSeconds + wanted;
    }
}
