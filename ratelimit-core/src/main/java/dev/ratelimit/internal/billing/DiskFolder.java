package dev.ratelimit.internal.billing;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Text;
import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.channels.FileChannel;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;

/** A folder on the node's disk. A node holds a file by the system's lock on it, which ends with the process. */
public final class DiskFolder implements JournalFolder {
    private static final Log LOG = LogFactory.getLog(DiskFolder.class);
    private static final long MAX_SYNC_WAIT_MILLIS = 250;
    private static final boolean POSIX =
            FileSystems.getDefault().supportedFileAttributeViews().contains("posix");
    // Closing any descriptor of a file drops all of this process's locks on it, so one that is held here is never
    // opened again.
    private static final Set<Path> HELD = ConcurrentHashMap.newKeySet();

    private final Path folder;
    private final boolean isDefault;

    /** With null, it is a folder under {@code java.io.tmpdir} that only this user can write. */
    public DiskFolder(@Nullable Path chosen) {
        this.isDefault = chosen == null;
        this.folder = (chosen != null
                        ? chosen
                        : Path.of(
                                System.getProperty("java.io.tmpdir"),
                                "ratelimit-journal-"
                                        + System.getProperty("user.name").replaceAll("\\W", "_")))
                .toAbsolutePath()
                .normalize();
    }

    /** Refuses a folder that can't be written, and a default one that someone else could have filled. */
    public void check() {
        try {
            prepare();
        } catch (IOException e) {
            throw new InvalidSettingException(
                    "ratelimit.billing.journal: The folder " + folder + " can't be used: " + Text.quote(e.toString())
                            + ".",
                    "Name a folder that only this application can write, on a volume that outlasts a restart.");
        }
    }

    private void prepare() throws IOException {
        if (POSIX && !Files.isDirectory(folder)) {
            Files.createDirectories(
                    folder, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
        }
        Path probe = Files.createTempFile(
                Files.isDirectory(folder) ? folder : Files.createDirectories(folder), "probe", ".tmp");
        try {
            if (POSIX && isDefault) {
                Set<PosixFilePermission> rights = Files.getPosixFilePermissions(folder, LinkOption.NOFOLLOW_LINKS);
                if (!Files.getOwner(folder, LinkOption.NOFOLLOW_LINKS).equals(Files.getOwner(probe))
                        || rights.contains(PosixFilePermission.GROUP_WRITE)
                        || rights.contains(PosixFilePermission.OTHERS_WRITE)) {
                    throw new IOException("Another user can write it");
                }
            }
        } finally {
            Files.delete(probe);
        }
    }

    @Override
    public File create(String name) throws IOException {
        // Something may have cleaned the temporary files since start-up.
        prepare();
        File file = open(folder.resolve(name));
        if (file == null) {
            throw new IOException(name + " is locked");
        }
        return file;
    }

    @Override
    public CompletableFuture<Boolean> limitWait(CompletableFuture<Boolean> sync) {
        return sync.completeOnTimeout(false, MAX_SYNC_WAIT_MILLIS, TimeUnit.MILLISECONDS);
    }

    @Override
    public List<String> names() throws IOException {
        if (!Files.isDirectory(folder)) {
            return List.of();
        }
        try (Stream<Path> files = Files.list(folder)) {
            return files.map(file -> file.getFileName().toString()).sorted().toList();
        }
    }

    /** A node locks its file before it writes, so one that has bytes and no lock was left behind. */
    @Override
    public @Nullable File take(String name) throws IOException {
        Path path = folder.resolve(name);
        if (HELD.contains(path) || path.toFile().length() == 0) {
            return null;
        }
        prepare();
        return open(path);
    }

    private static @Nullable File open(Path path) throws IOException {
        if (!HELD.add(path)) {
            return null;
        }
        DiskFile opened = null;
        boolean isLocked = false;
        try {
            // Unlike a channel, this is not closed when a request's thread is interrupted.
            opened = new DiskFile(path, new RandomAccessFile(path.toFile(), "rw"));
            isLocked = opened.file.getChannel().tryLock() != null;
            opened.size = opened.file.length();
            return isLocked ? opened : null;
        } finally {
            if (opened == null) {
                HELD.remove(path);
            } else if (!isLocked) {
                opened.release();
            }
        }
    }

    @Override
    public String toString() {
        return folder.toString();
    }

    private static final class DiskFile implements File {
        private final Path path;
        private final RandomAccessFile file;
        private volatile long size;
        private volatile boolean isListed;

        DiskFile(Path path, RandomAccessFile file) {
            this.path = path;
            this.file = file;
        }

        @Override
        public long size() {
            return size;
        }

        /** If it fails half way, the next append writes over that half. */
        @Override
        public synchronized void append(byte[] bytes) throws IOException {
            file.seek(size);
            file.write(bytes);
            size = file.getFilePointer();
        }

        @Override
        public synchronized byte[] read(long from, int length) throws IOException {
            byte[] bytes = new byte[length];
            file.seek(from);
            file.readFully(bytes);
            return bytes;
        }

        @Override
        public void sync() throws IOException {
            file.getFD().sync();
            if (POSIX && !isListed) {
                // A new file's name is part of its folder.
                try (FileChannel names = FileChannel.open(requireNonNull(path.getParent()))) {
                    names.force(true);
                }
                isListed = true;
            }
        }

        /** It is emptied first, so that nobody takes it once it is let go. */
        @Override
        public void delete() throws IOException {
            file.setLength(0);
            release();
            Files.deleteIfExists(path);
        }

        @Override
        public void release() {
            try {
                file.close();
            } catch (IOException e) {
                LOG.debug(path + " could not be closed", e);
            }
            HELD.remove(path);
        }
    }
}
