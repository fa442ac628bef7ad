package dev.ratelimit.internal.billing;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.ratelimit.internal.store.StoredRecord;
import java.io.File;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** The folder for a ledger that is itself in memory. It has only settlements that came after their segment's end, and only for a moment. */
public final class MemoryFolder implements JournalFolder {
    private final Map<String, MemoryFile> files = new ConcurrentSkipListMap<>();

    @Override
    public File create(String name) {
        MemoryFile file = new MemoryFile(name);
        files.put(name, file);
        return file;
    }

    @Override
    public List<String> names() {
        return List.copyOf(files.keySet());
    }

    @Override
    public @Nullable File take(String name) {
        MemoryFile file = files.get(name);
        return file != null && file.isHeld.compareAndSet(false, true) ? file : null;
    }

    private final class MemoryFile implements File {
        private final String name;
        private final AtomicBoolean isHeld = new AtomicBoolean(true);

        @GuardedBy("this")
        private byte[] content = StoredRecord.NONE;

        @GuardedBy("this")
        private int size;

        MemoryFile(String name) {
            this.name = name;
        }

        @Override
        public synchronized long size() {
            return size;
        }

        @Override
        public synchronized void append(byte[] bytes) {
            content =
                    size + bytes.length <= content.length ? content : Arrays.copyOf(content, 2 * (size + bytes.length));
            System.arraycopy(bytes, 0, content, size, bytes.length);
            size += bytes.length;
        }

        @Override
        public synchronized byte[] read(long from, int length) {
            return Arrays.copyOfRange(content, (int) from, (int) from + length);
        }

        @Override
        public void sync() {}

        @Override
        public void delete() {
            files.remove(name);
        }

        @Override
        public void release() {
            isHeld.set(false);
        }
    }
}
