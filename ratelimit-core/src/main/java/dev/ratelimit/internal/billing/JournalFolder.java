package dev.ratelimit.internal.billing;

import java.io.IOException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Where journals keep their files. A file is held by one node at a time, and is let go when that node dies. */
public interface JournalFolder {
    interface File {
        long size();

        void append(byte[] bytes) throws IOException;

        byte[] read(long from, int length) throws IOException;

        /** Makes what was appended outlast a loss of power. */
        void sync() throws IOException;

        void delete() throws IOException;

        void release();
    }

    File create(String name) throws IOException;

    /** Gives the future of a sync, which completes early if the disk is too slow for a call to wait. */
    default CompletableFuture<Boolean> limitWait(CompletableFuture<Boolean> sync) {
        return sync;
    }

    /** Sorted. */
    List<String> names() throws IOException;

    /** Null if a live node holds it, or it is empty or gone. */
    @Nullable
    File take(String name) throws IOException;
}
