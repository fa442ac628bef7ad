package dev.ratelimit.internal.billing;

import static java.util.Objects.requireNonNullElse;
import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.format.Digests;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.RateBucket;
import dev.ratelimit.internal.store.RecordAccess;
import dev.ratelimit.internal.store.RecordIndex;
import dev.ratelimit.internal.store.StoredRecord;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentSkipListSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Brings what was counted before a customer had a record into it: their wallet of format 1, and the counts of the same rule from before
 * it was billed. A wallet is deleted once its record is written, and the record has a mark of it in case that is cut off.
 */
final class WalletImport {
    /** A wallet as it was read. */
    @SuppressWarnings("ArrayRecordComponent") // Nobody changes or compares it.
    record Found(String caller, byte[] bytes) {}

    private final Callers callers;
    private final String walletId;
    private final LedgerHost host;
    // A wallet is found by the source that gave the name, so every source that this ledger has had is tried.
    private final Set<String> sources = new ConcurrentSkipListSet<>();

    WalletImport(String ledger, LedgerHost host) {
        this.callers = Callers.uncached(ledger.substring(0, Math.max(0, ledger.lastIndexOf('/'))));
        this.walletId = walletIdOf(ledger);
        this.host = host;
    }

    /** A wallet's id followed from the namespace and the rule, which are what a ledger's name has by default. */
    static String walletIdOf(String ledger) {
        int slash = ledger.lastIndexOf('/');
        return Digests.of(
                ledger.substring(0, Math.max(0, slash)) + "\n" + ledger.substring(slash + 1) + "\nWALLET\n",
                Digests.BUCKET_CHARS);
    }

    String walletId() {
        return walletId;
    }

    Set<String> sources() {
        return sources;
    }

    private CompletableFuture<List<Found>> find(String customer, ActiveRule rule) {
        sources.add(rule.rule().onlySource().tag());
        CompletableFuture<List<Found>> all = completedFuture(List.of());
        for (String source : sources) {
            String caller = callers.digestOf(new Caller.Value(source, customer));
            all = all.thenCombine(host.access(caller, walletId, null, new RecordAccess.Read()), (before, reading) -> {
                byte[] bytes = StoredRecord.in(reading).record();
                return bytes.length == 0
                        ? before
                        : Stream.concat(before.stream(), Stream.of(new Found(caller, bytes)))
                                .toList();
            });
        }
        return all;
    }

    /** For a record that is new. {@code guess} is null to leave the plain counts for later. */
    CompletableFuture<RecordEditor> importInto(RecordEditor editor, ActiveRule rule, @Nullable Terms guess) {
        CompletableFuture<RecordEditor> counted =
                guess == null ? completedFuture(editor) : importPlainCounts(editor, rule, guess);
        return find(editor.record.name, rule).thenCombine(counted, (found, same) -> {
            found.forEach(wallet -> merge(wallet, editor, rule));
            // A wallet with periods has taken them in already.
            editor.usedBeforeBilling = editor.record.terms == null ? editor.usedBeforeBilling : 0;
            return editor;
        });
    }

    /** Requests and code were counted apart. */
    private List<Caller> plainCallersOf(String customer, ActiveRule rule) {
        return Stream.of(rule.rule().onlySource().tag(), Caller.Value.GIVEN)
                .map(source -> Callers.uncached(host.settings().namespace()).of(new Caller.Value(source, customer)))
                .toList();
    }

    CompletableFuture<RecordEditor> importPlainCounts(RecordEditor editor, ActiveRule rule, Terms guess) {
        RateBucket plain = Allowance.of(StatedTerms.budgetOf(guess.plan(), guess.ownLimits(), rule))
                .plain();
        CompletableFuture<Long> sum = completedFuture(0L);
        for (Caller caller : plainCallersOf(editor.record.name, rule)) {
            sum = sum.thenCombine(
                    host.backend().submit(Command.on(Command.Op.PEEK, caller, List.of(plain), 0)),
                    (before, readings) ->
                            before + plain.limit().count() - readings.get(0).remaining());
        }
        return sum.thenApply(used -> {
            editor.usedBeforeBilling = used;
            return editor;
        });
    }

    void merge(Found found, RecordEditor editor, ActiveRule rule) {
        Wallet wallet = Wallet.read(found.bytes());
        if (wallet == null) {
            throw new UnreadableRecordException(editor.record.name);
        }
        editor.importedWallets.add(found);
        CustomerRecord record = editor.record;
        if (!editor.advance(Names.numberOf(found.caller() + HexFormat.of().formatHex(found.bytes())), 0)) {
            return;
        }
        if (record.open.isEmpty() && record.history.isEmpty()) {
            record.importedOwner = walletId + found.caller();
        }
        Set<Long> known = record.grants.stream().map(Credit::number).collect(Collectors.toSet());
        wallet.grants().stream()
                .filter(grant -> !known.contains(grant.number()))
                .forEach(record.grants::add);
        wallet.periods().forEach(spending -> add(periodOf(spending, wallet, found.caller(), editor), editor));
        record.history.sort(Comparator.comparingLong(period -> period.startMicros));
        if (record.terms == null && !wallet.periods().isEmpty()) {
            record.terms = termsOf(wallet, rule);
            record.isAnchorGuessed = true;
        }
        editor.forgetTheOld();
    }

    private Period periodOf(Wallet.Spending spending, Wallet wallet, String caller, RecordEditor editor) {
        Period period = new Period(spending.startMicros(), spending.endMicros());
        period.importedId = PeriodStatement.idOf(walletId + caller, spending.startMicros());
        period.fixedCreditLeft = wallet.creditLeftAfter(spending, editor.now);
        period.fixed.allowance = spending.allowance();
        period.fixed.allowanceUsed = spending.allowanceUsed();
        period.fixed.creditUsed = spending.creditUsed();
        period.fixed.overage = spending.overage();
        if (period.fixed.used() > 0) {
            // A wallet has no days.
            period.fixed.days.put(editor.timeline.epochDayOf(spending.startMicros()), period.fixed.used());
        }
        return period;
    }

    /** A record may have periods already, from a second wallet of the same name or from before a node of format 1 came back. */
    private static void add(Period period, RecordEditor editor) {
        CustomerRecord record = editor.record;
        Period overlapping = record.open.stream()
                .filter(own -> own.startMicros < period.endMicros && period.startMicros < own.endMicros)
                .findFirst()
                .orElse(null);
        if (period.finalAtMicros <= editor.now) {
            boolean isTaken = record.history.stream().anyMatch(own -> own.importedId.equals(period.importedId));
            period.importedId = isTaken ? PeriodStatement.idOf(period.importedId, editor.now) : period.importedId;
            record.history.add(period);
        } else if (overlapping != null) {
            overlapping.fixed.add(period.fixed);
        } else {
            record.open.add(period);
            record.open.sort(Comparator.comparingLong(own -> own.startMicros));
        }
    }

    /** A wallet has the allowance and the periods' edges, and the plan and the anchor are guessed from those. */
    private Terms termsOf(Wallet wallet, ActiveRule rule) {
        Wallet.Spending last = wallet.periods().get(wallet.periods().size() - 1);
        String plan = Stream.concat(
                        Stream.of(""), rule.plans().keySet().stream().sorted())
                .filter(name -> {
                    Limit limit =
                            Allowance.of(StatedTerms.budgetOf(name, "", rule)).limit();
                    return limit.count() == last.allowance() && limit.periodMicros() == wallet.periodMicros();
                })
                .findFirst()
                .orElse(null);
        long month = 30 * Limit.DAY_MICROS;
        int months = wallet.periodMicros() % month == 0 ? (int) (wallet.periodMicros() / month) : 0;
        String own = plan != null
                ? ""
                : last.allowance() == Limit.UNLIMITED_COUNT
                        ? "unlimited"
                        : new Limit(
                                        last.allowance(),
                                        last.allowance(),
                                        Math.max(Limit.DAY_MICROS, wallet.periodMicros()),
                                        months)
                                .toString();
        Limit allowance = Allowance.of(StatedTerms.budgetOf(requireNonNullElse(plan, ""), own, rule))
                .limit();
        Terms byCalendar = Terms.of(requireNonNullElse(plan, ""), own, Terms.NO_ANCHOR, allowance);
        return byCalendar.periodAt(last.endMicros() - 1, host.settings().zone()).endMicros() == last.endMicros()
                ? byCalendar
                : Terms.of(byCalendar.plan(), own, last.endMicros(), allowance);
    }

    CompletableFuture<?> delete(List<Found> wallets) {
        return CompletableFuture.allOf(wallets.stream()
                .map(wallet -> host.access(
                        wallet.caller(),
                        walletId,
                        null,
                        new RecordAccess.Write(
                                wallet.bytes(), StoredRecord.NONE, StoredRecord.NONE, StoredRecord.NONE, 0)))
                .toArray(CompletableFuture<?>[]::new));
    }

    /** Removes all that a new record of this customer's would import. */
    CompletableFuture<?> erase(String customer, ActiveRule rule) {
        List<RateBucket> plain = Stream.concat(Stream.of(rule.standard()), rule.plans().values().stream())
                .map(budget -> Allowance.of(budget).plain())
                .toList();
        return CompletableFuture.allOf(Stream.concat(
                        Stream.of(find(customer, rule).thenCompose(this::delete)),
                        plainCallersOf(customer, rule).stream()
                                .map(caller -> host.backend().submit(Command.on(Command.Op.CLEAR, caller, plain, 0))))
                .toArray(CompletableFuture<?>[]::new));
    }

    /** Imports every listed wallet that has a name. The others wait until their customer is named. It blocks. */
    void importAll(Ledger ledger) {
        for (String after = ""; after != null; ) {
            RecordIndex.Page page = host.index().page(walletId, null, after);
            Map<String, CompletableFuture<?>> done = new LinkedHashMap<>();
            page.byCaller().forEach((caller, stored) -> {
                Wallet wallet = Wallet.read(stored.record());
                if (stored.record().length == 0) {
                    ledger.noteReadable(caller);
                    done.put(caller, completedFuture(true));
                } else if (wallet == null) {
                    ledger.noteUnreadable(caller, null);
                } else if (!wallet.name().isEmpty()) {
                    CompletableFuture<Boolean> imported = ledger.change(wallet.name(), null, editor -> {
                        merge(new Found(caller, stored.record()), editor, ledger.rule());
                        return true;
                    });
                    done.put(caller, imported);
                    // Requests queue behind no more than a few dozen.
                    if (done.size() % 50 == 0) {
                        imported.handle((same, fault) -> true).join();
                    }
                }
            });
            done.values().removeIf(WalletImport::isUnreadable);
            host.index().remove(walletId, done.keySet()).join();
            after = page.last();
        }
    }

    private static boolean isUnreadable(CompletableFuture<?> imported) {
        try {
            imported.join();
            return false;
        } catch (CompletionException e) {
            if (e.getCause() instanceof UnreadableRecordException) {
                return true;
            }
            throw e;
        }
    }
}
