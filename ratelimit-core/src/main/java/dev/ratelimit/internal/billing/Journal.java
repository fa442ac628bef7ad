package dev.ratelimit.internal.billing;

import static java.util.concurrent.CompletableFuture.completedFuture;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.ratelimit.internal.background.Futures;
import dev.ratelimit.internal.rule.Text;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.LongSupplier;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;

/**
 * What a node has served under one ledger and the store doesn't have yet. Entries are on the disk before the call goes on, and
 * are booked from there in order. A record remembers how far it has each file, so a file can be booked any number of times: again
 * after a lost answer, or by another node after this one has died.
 *
 * <p>Entries of a customer whose record can't be read are set aside in a file of their own, so that they hold up nobody else.
 */
@SuppressWarnings("FutureReturnValueIgnored") // Each callback takes both outcomes.
final class Journal {
    static final long MAX_BYTES = 2L << 30;

    private static final Log LOG = LogFactory.getLog(Journal.class);
    private static final String SUFFIX = ".journal";
    private static final int CHUNK_BYTES = 1 << 20;
    // Requests queue behind no more than this many.
    private static final int AT_ONCE = 64;
    // A settlement waits for its booking only if no more than this is ahead of it.
    private static final int SHORT_BACKLOG_BYTES = 16_384;

    interface Booker {
        /** Takes one customer's entries. It fails with {@link UnreadableRecordException} if they can't be booked for now. */
        CompletableFuture<?> book(List<JournalEntry> entries);

        /** Tells of entries that this node wrote, once each. */
        void done(List<JournalEntry> entries);
    }

    /** A file that this node holds. Only the running pass changes it. */
    private static final class Held {
        final String name;
        final JournalFolder.File file;
        final boolean isOwn;
        final Set<String> unreadable = new HashSet<>();
        JournalFolder.@Nullable File setAside;
        volatile long booked;

        Held(String name, JournalFolder.File file, boolean isOwn) {
            this.name = name;
            this.file = file;
            this.isOwn = isOwn;
        }

        long backlog() {
            return file.size() - booked;
        }
    }

    private final JournalFolder folder;
    private final Supplier<String> prefix;
    private final LongSupplier random;
    private final Executor background;
    private final Booker booker;
    private final Object syncing = new Object();

    @GuardedBy("this")
    private final List<Held> held = new ArrayList<>();

    @GuardedBy("this")
    private final Set<String> damaged = new TreeSet<>();

    @GuardedBy("this")
    private @Nullable Held own;

    @GuardedBy("this")
    private long source;

    @GuardedBy("this")
    private boolean isSynced = true;

    @GuardedBy("this")
    private @Nullable CompletableFuture<Boolean> nextSync;

    @GuardedBy("this")
    private @Nullable CompletableFuture<Boolean> pass;

    @GuardedBy("this")
    private @Nullable CompletableFuture<Boolean> nextPass;

    private volatile @Nullable String failure;

    /** {@code prefix} begins the names of new files. */
    Journal(JournalFolder folder, Supplier<String> prefix, LongSupplier random, Executor background, Booker booker) {
        this.folder = folder;
        this.prefix = prefix;
        this.random = random;
        this.background = background;
        this.booker = booker;
    }

    /** Null if the disk doesn't take it. */
    synchronized JournalEntry.@Nullable Place append(String customer, JournalEntry.Fact fact) {
        try {
            if (own == null) {
                source = random.getAsLong();
                String name = nameOf(source);
                own = new Held(name, folder.create(name), true);
                held.add(own);
            }
            long position = own.file.size();
            own.file.append(new JournalEntry(source, position, customer, fact).bytes());
            isSynced = false;
            failure = null;
            return new JournalEntry.Place(source, position);
        } catch (IOException e) {
            failure = e.toString();
            return null;
        }
    }

    private String nameOf(long id) {
        return prefix.get() + Long.toUnsignedString(id, Character.MAX_RADIX) + SUFFIX;
    }

    synchronized long backlogBytes() {
        return held.stream().mapToLong(Held::backlog).sum();
    }

    boolean isBacklogShort() {
        return backlogBytes() < SHORT_BACKLOG_BYTES;
    }

    @Nullable
    String problemOfWriting() {
        String why = failure;
        return why == null && backlogBytes() < MAX_BYTES
                ? null
                : "The billing journal in " + folder
                        + (why == null ? " is full" : " can't be written or read: " + Text.quote(why))
                        + ". Billed calls get a 503 while their store is down. Free some disk space, or set ratelimit.billing.journal to another folder.";
    }

    synchronized @Nullable String problem() {
        return damaged.isEmpty()
                ? problemOfWriting()
                : "The billing journals " + damaged + " in " + folder
                        + " are damaged, and only the calls before the damage were billed. Move those files out of the folder.";
    }

    /** Takes over the files with such names that no live node holds. */
    void adopt(Predicate<String> isForThisStore) {
        // The disk gets another chance.
        failure = null;
        try {
            for (String name : folder.names()) {
                JournalFolder.File file = name.endsWith(SUFFIX) && isForThisStore.test(name) && !isDamaged(name)
                        ? folder.take(name)
                        : null;
                if (file != null) {
                    synchronized (this) {
                        held.add(new Held(name, file, false));
                    }
                }
            }
        } catch (IOException e) {
            failure = e.toString();
        }
    }

    private synchronized boolean isDamaged(String name) {
        return damaged.contains(name);
    }

    /** Completes when all that has been appended would outlast a loss of power. Calls that ask together share one sync. */
    CompletableFuture<Boolean> synced() {
        CompletableFuture<Boolean> shared;
        synchronized (this) {
            if (nextSync != null) {
                return nextSync;
            }
            shared = folder.limitWait(new CompletableFuture<>());
            nextSync = shared;
        }
        background.execute(() -> {
            synchronized (this) {
                nextSync = null;
            }
            sync();
            shared.complete(true);
        });
        return shared;
    }

    void sync() {
        // Another thread may be syncing those very entries.
        synchronized (syncing) {
            Held unsynced;
            synchronized (this) {
                unsynced = isSynced ? null : own;
                isSynced = true;
            }
            if (unsynced == null) {
                return;
            }
            try {
                unsynced.file.sync();
            } catch (IOException e) {
                // A file that is booked may have been deleted meanwhile.
                failure = unsynced.backlog() > 0 ? e.toString() : failure;
            }
        }
    }

    /** Books all that has been appended so far, and gives whether the store took it. */
    CompletableFuture<Boolean> book() {
        CompletableFuture<Boolean> started;
        List<Held> files;
        synchronized (this) {
            if (pass != null) {
                nextPass = nextPass != null ? nextPass : new CompletableFuture<>();
                return nextPass;
            }
            files = held.stream().filter(each -> each.backlog() > 0).toList();
            if (files.isEmpty()) {
                return completedFuture(true);
            }
            started = new CompletableFuture<>();
            pass = started;
        }
        CompletableFuture<Boolean> all = completedFuture(true);
        for (Held each : files) {
            long end = each.file.size();
            all = all.thenComposeAsync(goesOn -> goesOn ? bookUpTo(end, each) : completedFuture(false), background);
        }
        all.whenComplete((isBooked, fault) -> {
            CompletableFuture<Boolean> next;
            synchronized (this) {
                next = nextPass;
                nextPass = null;
                pass = null;
            }
            if (fault != null) {
                LOG.warn("The billing journal could not be booked, and will be tried again", fault);
            }
            started.complete(fault == null && isBooked);
            if (next != null) {
                book().thenAccept(next::complete);
            }
        });
        return started;
    }

    private CompletableFuture<Boolean> bookUpTo(long end, Held from) {
        CompletableFuture<Boolean> result = new CompletableFuture<>();
        bookChunk(end, from, SHORT_BACKLOG_BYTES * 8, result);
        return result;
    }

    /** The first chunk is small, since in an outage it is read again and again in vain. */
    private void bookChunk(long end, Held from, int mostBytes, CompletableFuture<Boolean> result) {
        if (from.booked >= end) {
            result.complete(true);
            return;
        }
        byte[] bytes;
        try {
            bytes = from.file.read(from.booked, (int) Math.min(mostBytes, end - from.booked));
        } catch (IOException e) {
            failure = e.toString();
            result.complete(false);
            return;
        }
        Map<String, List<JournalEntry>> byCustomer = new LinkedHashMap<>();
        int read = 0;
        for (JournalEntry entry;
                (entry = JournalEntry.read(bytes, read)) != null;
                read += Fields.lengthAt(bytes, read)) {
            byCustomer
                    .computeIfAbsent(entry.customer(), name -> new ArrayList<>(1))
                    .add(entry);
        }
        if (read == 0) {
            endAtDamage(from, bytes, end);
            result.complete(true);
            return;
        }
        long next = from.booked + read;
        bookAll(new ArrayList<>(byCustomer.values()), 0, from)
                .whenCompleteAsync(
                        (isBooked, fault) -> {
                            if (fault != null) {
                                result.completeExceptionally(fault);
                            } else if (isBooked && setAside(byCustomer, from)) {
                                from.booked = next;
                                byCustomer.values().stream()
                                        .filter(entries -> from.isOwn)
                                        .forEach(booker::done);
                                bookChunk(end, from, CHUNK_BYTES, result);
                            } else {
                                result.complete(false);
                            }
                        },
                        background);
    }

    /** A last entry that is cut off was being written when its node died, so its call never went on. */
    private synchronized void endAtDamage(Held from, byte[] rest, long end) {
        if (Fields.lengthAt(rest, 0) >= 0 || from.booked + rest.length < end) {
            damaged.add(from.name);
            own = from.equals(own) ? null : own;
            LOG.error(problem());
        }
        from.booked = from.file.size();
    }

    private CompletableFuture<Boolean> bookAll(List<List<JournalEntry>> customers, int first, Held from) {
        if (first >= customers.size()) {
            return completedFuture(true);
        }
        List<List<JournalEntry>> wave = customers.subList(first, Math.min(customers.size(), first + AT_ONCE));
        List<CompletableFuture<Optional<Throwable>>> answers = wave.stream()
                .map(entries -> from.unreadable.contains(entries.get(0).customer())
                        ? completedFuture(Optional.<Throwable>empty())
                        : booker.book(entries).handle((booked, fault) -> Optional.ofNullable(fault)))
                .toList();
        return CompletableFuture.allOf(answers.toArray(CompletableFuture<?>[]::new))
                .thenComposeAsync(
                        done -> {
                            boolean isBooked = true;
                            for (int i = 0; i < wave.size(); i++) {
                                Throwable cause = answers.get(i)
                                        .join()
                                        .map(Futures::causeOf)
                                        .orElse(null);
                                if (cause instanceof UnreadableRecordException) {
                                    from.unreadable.add(wave.get(i).get(0).customer());
                                } else if (cause != null) {
                                    isBooked = false;
                                }
                            }
                            return isBooked ? bookAll(customers, first + AT_ONCE, from) : completedFuture(false);
                        },
                        background);
    }

    private boolean setAside(Map<String, List<JournalEntry>> byCustomer, Held from) {
        try {
            for (String customer : from.unreadable) {
                for (JournalEntry entry : byCustomer.getOrDefault(customer, List.of())) {
                    from.setAside = from.setAside != null ? from.setAside : folder.create(nameOf(random.getAsLong()));
                    from.setAside.append(entry.bytes());
                }
            }
            if (from.setAside != null) {
                from.setAside.sync();
            }
            return true;
        } catch (IOException e) {
            failure = e.toString();
            return false;
        }
    }

    /** Deletes the files that are booked. With {@code isStopping}, it lets go of the others. */
    synchronized void tidy(boolean isStopping) {
        if (pass != null && !isStopping) {
            return;
        }
        for (Held each : List.copyOf(held)) {
            if (each.backlog() == 0 || isStopping) {
                held.remove(each);
                own = each.equals(own) ? null : own;
                Optional.ofNullable(each.setAside).ifPresent(JournalFolder.File::release);
                try {
                    if (each.backlog() == 0 && !damaged.contains(each.name)) {
                        each.file.delete();
                    } else {
                        each.file.release();
                    }
                } catch (IOException e) {
                    failure = e.toString();
                }
            }
        }
    }
}
