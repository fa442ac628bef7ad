package dev.ratelimit.internal.postgres;

import static java.util.Objects.requireNonNull;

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

    final String id;
    private @Nullable StoredRow before;
    // The stored bytes, until the first step says what kind of bucket they are. A record or a counter stays as bytes.
    private byte @Nullable [] unread;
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

    /** Forgets any earlier attempt. Null stands for a row whose content is not known. */
    void load(@Nullable StoredRow stored) {
        before = stored;
        unread = stored != null && stored.exists() ? stored.state() : null;
        usage = null;
        untilWholeMicros = -1;
        isSet = false;
    }

    boolean isLoaded() {
        return before != null;
    }

    /** As it was loaded. */
    StoredRow before() {
        return requireNonNull(before);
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

    /** As the decisions have left it. */
    StoredRow after(long nowSeconds) {
        byte[] bytes = usage == null ? get() : StoredUsage.write(usage);
        return bytes.length == 0 ? StoredRow.missing(id) : new StoredRow(id, true, bytes, keepUntilSeconds(nowSeconds));
    }

    private long keepUntilSeconds(long nowSeconds) {
        long keptUntilSeconds = before().keepUntilSeconds();
        if (untilWholeMicros < 0) {
            return keptUntilSeconds;
        }
        long needed = untilWholeMicros / Limit.SECOND_MICROS + MARGIN_SECONDS;
        long wanted = needed + needed / SPARE_LIFE_PARTS + MARGIN_SECONDS;
        long left = keptUntilSeconds - nowSeconds;
        return left > needed && left < 2 * wanted ? keptUntilSeconds : nowSeconds + wanted;
    }
}
