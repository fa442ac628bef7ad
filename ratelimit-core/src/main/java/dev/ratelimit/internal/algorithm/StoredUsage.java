package dev.ratelimit.internal.algorithm;

import dev.ratelimit.internal.store.Bucket;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.nio.LongBuffer;
import org.jspecify.annotations.Nullable;

/**
 * A usage as bytes, for a store that runs no algorithm: the format's version in one byte, then its fields as big-endian
 * longs.
 */
public final class StoredUsage {
    private static final byte VERSION = 1;
    private static final int MAX_FIXED_FIELDS = 8;
    private static final int MAX_ENTRY_FIELDS = 4;

    private StoredUsage() {}

    public static byte[] write(Usage usage) {
        LongBuffer fields = LongBuffer.allocate(MAX_FIXED_FIELDS + MAX_ENTRY_FIELDS * usage.size());
        usage.writeTo(fields);
        ByteBuffer bytes =
                ByteBuffer.allocate(1 + Long.BYTES * fields.position()).put(VERSION);
        bytes.asLongBuffer().put(fields.flip());
        return bytes.array();
    }

    /** As it was written, so {@link Usage#at} must follow. Null if the bytes are not such a bucket's. */
    public static @Nullable Usage read(Bucket bucket, byte[] stored, long now) {
        Usage usage = Usage.unused(bucket, now);
        if (stored.length % Long.BYTES != 1 || stored[0] != VERSION) {
            return null;
        }
        LongBuffer fields = ByteBuffer.wrap(stored).position(1).asLongBuffer();
        try {
            usage.readFrom(fields);
        } catch (BufferUnderflowException | IndexOutOfBoundsException e) {
            return null;
        }
        return fields.hasRemaining() ? null : usage;
    }
}
