package dev.ratelimit.internal.billing;

import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.concurrent.CompletableFuture.failedFuture;

import dev.ratelimit.internal.algorithm.BoundedCounter;
import dev.ratelimit.internal.background.Futures;
import dev.ratelimit.internal.format.Digests;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.RecordAccess;
import dev.ratelimit.internal.store.StoreUnavailableException;
import dev.ratelimit.internal.store.StoredRecord;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;

/** The records of one ledger in its store. Nothing here blocks. */
@SuppressWarnings("FutureReturnValueIgnored") // Each callback takes both outcomes.
final class Ledger implements Journal.Booker {
    private static final Log LOG = LogFactory.getLog(Ledger.class);
    // Each conflict means that another node has got on.
    private static final int MAX_TRIES = 100;
    private static final int MAX_NAMED = 10;
    private static final long LISTING_SLACK_MICROS = 32 * Limit.DAY_MICROS;

    /** What a ledger's values are stored under. Part of the stored format. */
    record Ids(String record, String counter, String beat) {
        static Ids of(String ledger) {
            String id = Digests.of("ledger\n" + ledger, Digests.CALLER_CHARS);
            return new Ids(id + "r", id + "c", id + "b");
        }
    }

    /** {@code isRunning} is whether the counter was left running under those terms. */
    record Refreshed(Terms terms, boolean isRunning) {}

    private final String name;
    private final Ids ids;
    private final LedgerHost host;
    private final Meters meters;
    private final Journal journal;
    private final WalletImport wallets;
    private final Map<String, String> unreadable = new ConcurrentHashMap<>();
    private volatile ActiveRule rule;
    private volatile String storeId = "0";

    Ledger(String name, ActiveRule rule, LedgerHost host) {
        this.name = name;
        this.ids = Ids.of(name);
        this.rule = rule;
        this.host = host;
        this.meters = new Meters(this, host);
        this.wallets = new WalletImport(name, host);
        this.journal = new Journal(
                host.folder(),
                () -> ids.record() + "." + host.address() + "." + storeId + ".",
                host.random(),
                host.background(),
                this);
    }

    String name() {
        return name;
    }

    Ids ids() {
        return ids;
    }

    LedgerHost host() {
        return host;
    }

    Meters meters() {
        return meters;
    }

    Journal journal() {
        return journal;
    }

    WalletImport wallets() {
        return wallets;
    }

    ActiveRule rule() {
        return rule;
    }

    /** The rule as it is in force, for what is booked outside a call. */
    void follow(ActiveRule latest) {
        rule = latest;
    }

    /** The store's own name for itself, which stays the same when its address changes. */
    void isIn(String idOfStore) {
        storeId = idOfStore;
    }

    /** Call it a few times a second. */
    void tick() {
        journal.book();
        meters.renew();
    }

    /** Takes over what stopped nodes have left for this ledger in this store. */
    void adoptJournals() {
        journal.adopt(file -> file.startsWith(ids.record() + ".")
                && (file.contains("." + host.address() + ".")
                        || (!storeId.equals("0") && file.contains("." + storeId + "."))));
    }

    /** The customer's record as of now. Nothing that is done to it is stored. */
    CompletableFuture<RecordEditor> read(String customer, @Nullable Terms guess) {
        return host.access(host.tagOf(customer), ids.record(), ids.counter(), new RecordAccess.Read())
                .thenCompose(reading -> open(customer, StoredRecord.in(reading), guess));
    }

    /** Null if it can't be read, which health then says. */
    @Nullable
    RecordEditor decode(String tag, @Nullable String customer, StoredRecord stored) {
        CustomerRecord record = CustomerRecord.read(stored.record());
        BoundedCounter counter = stored.counter().length == 0 ? null : new BoundedCounter(stored.counter());
        if (record == null || (counter != null && !counter.isWellFormed())) {
            noteUnreadable(tag, record != null ? record.name : customer);
            return null;
        }
        unreadable.remove(tag);
        return new RecordEditor(record, counter, host.settings(), stored.nowMicros());
    }

    /** {@code guess} is null if no period will be begun, so that what a plain rule has counted can wait. */
    private CompletableFuture<RecordEditor> open(String customer, StoredRecord stored, @Nullable Terms guess) {
        String tag = host.tagOf(customer);
        if (stored.record().length == 0) {
            RecordEditor fresh =
                    new RecordEditor(new CustomerRecord(customer), null, host.settings(), stored.nowMicros());
            return wallets.importInto(fresh, rule, guess).whenComplete((imported, fault) -> {
                if (fault == null) {
                    unreadable.remove(tag);
                } else if (Futures.causeOf(fault) instanceof UnreadableRecordException) {
                    noteUnreadable(tag, customer);
                }
            });
        }
        RecordEditor editor = decode(tag, customer, stored);
        if (editor == null) {
            return failedFuture(new UnreadableRecordException(customer));
        }
        return editor.record.terms == null && guess != null
                ? wallets.importPlainCounts(editor, rule, guess)
                : completedFuture(editor);
    }

    void noteUnreadable(String tag, @Nullable String customer) {
        String shown = customer == null ? "the digest " + tag : Text.quote(customer);
        if ((unreadable.size() < MAX_NAMED || unreadable.containsKey(tag))
                && (customer == null ? unreadable.putIfAbsent(tag, shown) : unreadable.put(tag, shown)) == null) {
            LOG.error(problem());
        }
    }

    void noteReadable(String tag) {
        unreadable.remove(tag);
    }

    @Nullable
    String problem() {
        return unreadable.isEmpty()
                ? null
                : "What the ledger " + Text.quote(name) + " has stored of "
                        + String.join(", ", new TreeSet<>(unreadable.values()))
                        + " can't be read. It is kept as it is, their calls get a 503, and exports leave them out. Restore it from a backup of the store, or erase those customers with Billing.forget.";
    }

    /** Has the counter run under the call's terms. Calls that need this at the same time share one try. */
    CompletableFuture<Refreshed> refresh(Meter meter, Customer customer, Terms likely) {
        CompletableFuture<Refreshed> own = new CompletableFuture<>();
        synchronized (meter) {
            if (meter.changing != null && !meter.changing.isDone()) {
                return meter.changing.handle((other, fault) -> {
                    // A change that was refused as a mistake says nothing of this call.
                    if (fault != null && !(Futures.causeOf(fault) instanceof InvalidSettingException)) {
                        throw new CompletionException(Futures.causeOf(fault));
                    }
                    return other instanceof Refreshed shared ? shared : new Refreshed(likely, false);
                });
            }
            meter.changing = own;
        }
        host.access(meter.tag, ids.record(), ids.counter(), new RecordAccess.Stop(likely.fingerprint()))
                .thenCompose(reading -> {
                    StoredRecord stored = StoredRecord.in(reading);
                    BoundedCounter counter = new BoundedCounter(stored.counter());
                    if (counter.isWellFormed() && !counter.isStopped()) {
                        return completedFuture(new Refreshed(likely, true));
                    }
                    return open(customer.name(), stored, likely).thenCompose(editor -> {
                        warnIfPlanIsGuessed(editor, customer);
                        Terms terms = editor.learn(customer.stated(), customer.rule(), editor.now);
                        return write(meter, stored, editor).thenApply(isWritten -> new Refreshed(terms, isWritten));
                    });
                })
                .whenComplete(completing(own));
        return own;
    }

    private static <T> BiConsumer<T, @Nullable Throwable> completing(CompletableFuture<T> future) {
        return (value, fault) -> {
            if (fault == null) {
                future.complete(value);
            } else {
                future.completeExceptionally(Futures.causeOf(fault));
            }
        };
    }

    private void warnIfPlanIsGuessed(RecordEditor editor, Customer customer) {
        Rule own = customer.rule().rule();
        if (editor.record.terms == null
                && !customer.stated().knowsPlan()
                && !own.plans().isEmpty()
                && customer.stated().guess().ownLimits().isEmpty()) {
            host.settings()
                    .warnings()
                    .raise(
                            own.name(),
                            "no plan",
                            () -> "A customer's first call under the billed rule '" + own.name()
                                    + "' is outside any request and has no plan, so the rule's own"
                                    + " limit applies until a call gives one. Write attempt(rule).key(customer).plan(plan), or use a LimitResolver.");
        }
    }

    /** Applies the edit to the stored record, anew each time that another node was quicker. */
    <T> CompletableFuture<T> change(String customer, @Nullable Terms guess, Function<RecordEditor, T> edit) {
        return inTurn(
                customer,
                (meter, result) ->
                        attempt(meter, customer, guess, edit, MAX_TRIES).whenComplete(completing(result)));
    }

    /** A node makes one change of a record at a time, or its own changes would keep undoing one another. */
    private <T> CompletableFuture<T> inTurn(String customer, BiConsumer<Meter, CompletableFuture<T>> work) {
        Meter meter = meters.pin(host.tagOf(customer));
        CompletableFuture<T> result = new CompletableFuture<>();
        CompletableFuture<?> before;
        synchronized (meter) {
            before = meter.changing != null ? meter.changing : completedFuture(true);
            meter.changing = result;
        }
        before.whenComplete((done, fault) -> work.accept(meter, result));
        return result.whenComplete((done, fault) -> meters.unpin(meter));
    }

    private <T> CompletableFuture<T> attempt(
            Meter meter, String customer, @Nullable Terms guess, Function<RecordEditor, T> edit, int triesLeft) {
        if (triesLeft == 0) {
            return failedFuture(new StoreUnavailableException("The customer's record keeps changing", null));
        }
        return host.access(meter.tag, ids.record(), ids.counter(), RecordAccess.Stop.ALWAYS)
                .thenCompose(reading -> open(customer, StoredRecord.in(reading), guess)
                        .thenCompose(editor -> {
                            T result = edit.apply(editor);
                            return write(meter, StoredRecord.in(reading), editor)
                                    .thenCompose(isWritten -> isWritten
                                            ? completedFuture(result)
                                            : attempt(meter, customer, guess, edit, triesLeft - 1));
                        }));
    }

    private CompletableFuture<Boolean> write(Meter meter, StoredRecord read, RecordEditor editor) {
        CustomerRecord record = editor.record;
        if (read.record().length == 0 && record.isEmpty() && record.terms == null) {
            return completedFuture(true);
        }
        // It follows the clock, so that a record which is made anew is not taken for an old one.
        record.revision = Math.max(record.revision + 1, editor.now);
        record.updatedAtMicros = editor.now;
        BoundedCounter counter = record.terms == null ? null : Counters.of(editor);
        Split split = editor.split();
        long keepUntil = editor.keepUntilMicros(split);
        CompletableFuture<?> listed = completedFuture(true);
        if (keepUntil > record.listedUntilMicros) {
            // First, so that no record is ever missing from an export.
            record.listedUntilMicros = keepUntil + LISTING_SLACK_MICROS;
            listed = host.index().add(ids.record(), meter.tag, record.listedUntilMicros);
        }
        RecordAccess.Write write = new RecordAccess.Write(
                Arrays.copyOf(read.record(), Math.min(read.record().length, CustomerRecord.START_BYTES)),
                read.counter(),
                record.bytes(),
                counter == null ? StoredRecord.NONE : counter.bytes(),
                keepUntil - read.nowMicros());
        return listed.thenCompose(done -> host.access(meter.tag, ids.record(), ids.counter(), write))
                .thenCompose(answer -> {
                    if (answer.fit() != Reading.Fit.NOW) {
                        return completedFuture(false);
                    }
                    long now = StoredRecord.in(answer).nowMicros();
                    if (counter != null) {
                        meters.saw(meter, record.terms, counter, counter.reservedAt(now), now);
                    } else {
                        long credit = Split.creditAt(new Moment(editor.now, Long.MAX_VALUE), split.credit());
                        meters.saw(
                                meter,
                                new LastBalances.Seen(
                                        null, record.revision, 0, 0, 0, credit, editor.timeline.nextExpiryMicros(), 0),
                                now);
                    }
                    // A wallet that stays is known by its mark, and is deleted later.
                    return wallets.delete(editor.importedWallets).handle((deleted, fault) -> true);
                });
    }

    /** Deletes all that is stored of the customer, readable or not. {@code check} sees what is deleted, and may throw. */
    CompletableFuture<Boolean> erase(String customer, Consumer<RecordEditor> check) {
        return inTurn(
                customer,
                (meter, result) -> wallets.erase(customer, rule)
                        .thenCompose(done -> delete(meter.tag, check, MAX_TRIES))
                        .thenCompose(done -> host.index().remove(ids.record(), List.of(meter.tag)))
                        // A call may have made the record anew meanwhile.
                        .thenCompose(done -> host.access(meter.tag, ids.record(), null, new RecordAccess.Read()))
                        .thenCompose(reading -> {
                            CustomerRecord anew =
                                    CustomerRecord.read(StoredRecord.in(reading).record());
                            meters.forget(meter.tag);
                            unreadable.remove(meter.tag);
                            return anew == null
                                    ? completedFuture(true)
                                    : host.index()
                                            .add(ids.record(), meter.tag, anew.listedUntilMicros)
                                            .thenApply(done -> true);
                        })
                        .whenComplete(completing(result)));
    }

    private CompletableFuture<Boolean> delete(String tag, Consumer<RecordEditor> check, int triesLeft) {
        if (triesLeft == 0) {
            return failedFuture(new StoreUnavailableException("The customer's record keeps changing", null));
        }
        return host.access(tag, ids.record(), ids.counter(), RecordAccess.Stop.ALWAYS)
                .thenApply(StoredRecord::in)
                .thenCompose(read -> {
                    RecordEditor editor = read.record().length == 0 ? null : decode(tag, null, read);
                    if (editor != null) {
                        check.accept(editor);
                    }
                    return host.access(
                            tag,
                            ids.record(),
                            ids.counter(),
                            new RecordAccess.Write(
                                    read.record(), read.counter(), StoredRecord.NONE, StoredRecord.NONE, 0));
                })
                .thenCompose(answer ->
                        answer.fit() == Reading.Fit.NOW ? completedFuture(true) : delete(tag, check, triesLeft - 1));
    }

    @Override
    public CompletableFuture<?> book(List<JournalEntry> entries) {
        Terms guess = entries.stream()
                .flatMap(entry -> entry.fact() instanceof JournalEntry.Use use
                        ? Stream.of(use.terms().guess())
                        : Stream.empty())
                .findFirst()
                .orElse(null);
        return change(entries.get(0).customer(), guess, editor -> {
            for (JournalEntry entry : entries) {
                if (!editor.advance(entry.source(), entry.position())) {
                    continue;
                }
                if (entry.fact() instanceof JournalEntry.Use use) {
                    editor.add(
                            entry,
                            use,
                            rule,
                            use.isStoreTime()
                                    ? use.admittedMicros()
                                    : host.clock().fromOwn(use.admittedMicros(), editor.now));
                } else if (entry.fact() instanceof JournalEntry.Correction correction) {
                    editor.correct(correction);
                }
            }
            editor.payLateRefunds();
            return true;
        });
    }

    @Override
    public void done(List<JournalEntry> entries) {
        meters.booked(entries);
    }
}
