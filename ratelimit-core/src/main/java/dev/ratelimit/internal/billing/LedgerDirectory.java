package dev.ratelimit.internal.billing;

import dev.ratelimit.internal.algorithm.BoundedCounter;
import dev.ratelimit.internal.format.Digests;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.RecordAccess;
import dev.ratelimit.internal.store.RecordIndex;
import dev.ratelimit.internal.store.StoredRecord;
import java.io.DataInput;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What a shared store knows of its ledgers: their names, and a beat that each live node keeps changing. With these a node finds out at
 * start-up that a rule or an application was renamed, and would begin an empty ledger beside the one that has the money. It blocks.
 */
record LedgerDirectory(LedgerHost host) {
    /** Nodes that use a ledger change its beat at least this often. */
    static final Duration BEAT = Duration.ofSeconds(2);

    private static final int VERSION = 2;
    private static final int MAX_NAMES = 2_000;
    private static final int MAX_SOURCES = 16;
    // Part of the stored format.
    private static final String TAG = Digests.of("ledgers", Digests.CALLER_CHARS);
    private static final String ID = "ledgers";

    /** For the list of ledgers, the number names the store. For a beat, it changes, and the texts are the ledger's key sources. */
    @SuppressWarnings("ArrayRecordComponent") // Nobody changes or compares it.
    record Value(long number, List<String> texts, byte[] stored, long nowMicros) {}

    private Value read(String id) {
        StoredRecord stored = StoredRecord.in(
                host.access(TAG, id, null, new RecordAccess.Read()).join());
        Value read = Fields.unframed(
                VERSION,
                stored.record(),
                0,
                in -> new Value(
                        in.readLong(), Fields.readAll(in, DataInput::readUTF), stored.record(), stored.nowMicros()));
        return read != null ? read : new Value(0, List.of(), stored.record(), stored.nowMicros());
    }

    private boolean replace(String id, Value before, long number, Collection<String> texts) {
        byte[] bytes = Fields.framed(VERSION, texts, (same, out) -> {
            out.writeLong(number);
            Fields.writeAll(out, texts, (text, to) -> to.writeUTF(text));
        });
        RecordAccess.Write write = new RecordAccess.Write(
                before.stored(), StoredRecord.NONE, bytes, StoredRecord.NONE, Moment.NEVER_MICROS - before.nowMicros());
        return host.access(TAG, id, null, write).join().fit() == Reading.Fit.NOW;
    }

    /** Lists the ledger, and gives the store's own id. */
    String register(String ledger) {
        while (true) {
            Value known = read(ID);
            long id = known.number() != 0 ? known.number() : host.random().getAsLong() | 1;
            List<String> names = Stream.concat(
                            known.texts().stream().skip(known.texts().size() < MAX_NAMES ? 0 : 1), Stream.of(ledger))
                    .toList();
            if (known.texts().contains(ledger) || replace(ID, known, id, names)) {
                return Long.toUnsignedString(id, Character.MAX_RADIX);
            }
        }
    }

    /** Changes the beat unless another node has since {@code last}, and shares the key sources. Gives the beat, or zero if there was none. */
    long beat(Ledger ledger, long last) {
        Value known = read(ledger.ids().beat());
        Set<String> sources = ledger.wallets().sources();
        sources.add(ledger.rule().rule().onlySource().tag());
        known.texts().stream().limit(MAX_SOURCES).forEach(sources::add);
        if (known.number() != 0 && known.number() != last && known.texts().containsAll(sources)) {
            return known.number();
        }
        replace(ledger.ids().beat(), known, known.number() + 1, sources);
        return known.number() == 0 ? 0 : known.number() + 1;
    }

    /**
     * Whether the rule would begin an empty ledger under a name that nobody chose.
     *
     * @param hasServed whether this node may have written to the ledger already
     */
    boolean isNew(Rule rule, boolean hasServed) {
        String own = BilledRule.of(rule).ledger();
        return !BilledRule.of(rule).namesLedger()
                && !read(ID).texts().contains(own)
                && (hasServed || !hasAny(Ledger.Ids.of(own).record()))
                && !hasAny(WalletImport.walletIdOf(own));
    }

    /**
     * The ledgers with money that this new rule may have had under another name.
     *
     * @param inUse the ledgers of this node's rules
     */
    List<String> alike(Rule rule, Set<String> inUse) {
        return read(ID).texts().stream()
                .filter(other ->
                        other.startsWith(host.settings().namespace() + "/") || other.endsWith("/" + rule.name()))
                .filter(other -> !inUse.contains(other) && hasMoney(other))
                .toList();
    }

    long beatOf(String ledger) {
        return read(Ledger.Ids.of(ledger).beat()).number();
    }

    /** One of these ledgers that no live node uses. Null if there is none. */
    @Nullable
    String findAbandoned(List<String> ledgers) {
        Map<String, Long> beats = new TreeMap<>();
        ledgers.forEach(ledger -> beats.put(ledger, beatOf(ledger)));
        // A node that has just been stopped looks alive by any time that it wrote, so only a change counts.
        long endNanos = System.nanoTime() + BEAT.multipliedBy(3).toNanos();
        while (!beats.isEmpty() && System.nanoTime() - endNanos < 0) {
            LockSupport.parkNanos(BEAT.toNanos() / 10);
            beats.entrySet().removeIf(beat -> beatOf(beat.getKey()) != beat.getValue());
        }
        return beats.keySet().stream().findFirst().orElse(null);
    }

    private boolean hasAny(String id) {
        return anyMatch(id, null, stored -> stored.record().length > 0);
    }

    private boolean hasMoney(String ledger) {
        Ledger.Ids ids = Ledger.Ids.of(ledger);
        return hasAny(WalletImport.walletIdOf(ledger))
                || anyMatch(ids.record(), ids.counter(), stored -> {
                    CustomerRecord record = CustomerRecord.read(stored.record());
                    if (record == null) {
                        return stored.record().length > 0;
                    }
                    BoundedCounter counter = new BoundedCounter(stored.counter());
                    RecordEditor editor = new RecordEditor(
                            record, counter.isWellFormed() ? counter : null, host.settings(), stored.nowMicros());
                    return !record.open.isEmpty() || !editor.openGrants().isEmpty();
                });
    }

    private boolean anyMatch(String id, @Nullable String counterId, Predicate<StoredRecord> test) {
        for (String after = ""; after != null; ) {
            RecordIndex.Page page = host.index().page(id, counterId, after);
            if (page.byCaller().values().stream().anyMatch(test)) {
                return true;
            }
            after = page.last();
        }
        return false;
    }
}
