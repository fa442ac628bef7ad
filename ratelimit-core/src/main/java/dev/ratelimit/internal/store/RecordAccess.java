package dev.ratelimit.internal.store;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.rule.Limit;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Reads or replaces a record and its bounded counter together. The store knows nothing of what a record holds. Empty
 * bytes stand for a value that is missing.
 *
 * @param counterId null for a record that has none
 */
@SuppressWarnings("ArrayRecordComponent") // Nobody changes or compares them.
public record RecordAccess(String id, @Nullable String counterId, Action action) implements Bucket {
    public sealed interface Action {}

    public record Read() implements Action {}

    /**
     * Reads, and stops the counter so that it stays as it was read.
     *
     * @param unlessFingerprint a counter that would take an increment with this fingerprint is left running
     */
    public record Stop(long unlessFingerprint) implements Action {
        /** No counter has this fingerprint. */
        public static final Stop ALWAYS = new Stop(Increment.ANY);
    }

    /**
     * Compare-and-set. The reading's fit is {@code NOW} if it was written.
     *
     * @param recordStart what the stored record must begin with
     */
    public record Write(byte[] recordStart, byte[] expectedCounter, byte[] record, byte[] counter, long lifeMicros)
            implements Action {}

    public Command command(String caller) {
        return Command.on(Command.Op.RECORD, Caller.named(caller), List.of(this), 0);
    }

    @Override
    public Kind kind() {
        return Kind.RECORD;
    }

    @Override
    public Limit limit() {
        return Limit.BOUNDLESS;
    }
}
