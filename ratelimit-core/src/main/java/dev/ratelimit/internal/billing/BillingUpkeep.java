package dev.ratelimit.internal.billing;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.failure.ProblemException;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.HealthSource;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;

/** Checks the ledgers at start-up, does their background work, and books what is left when the node stops. */
public final class BillingUpkeep implements Service, HealthSource {
    private static final Log LOG = LogFactory.getLog(BillingUpkeep.class);
    private static final Duration TICK = Duration.ofMillis(250);
    // Longer than the heartbeat of a node that has just stopped can still be seen.
    private static final Duration START_UP_WAIT = Duration.ofSeconds(7);
    private static final Duration MIN_TABLE_PAUSE = Duration.ofSeconds(30);
    // All nodes together spend one part in so many of the time on copying statements to the table.
    private static final int TABLE_PAUSE_FACTOR = 20;

    /** What is known of one ledger. */
    private static final class State {
        volatile boolean isChecked;
        volatile boolean isImported;
        volatile @Nullable String abandonedProblem;
        volatile @Nullable String tableProblem;
        long beat;
        long nextTableNanos = System.nanoTime();
    }

    private final Ledgers ledgers;
    private final Rulebook rulebook;
    private final Duration shutdownTime;
    private final Map<Ledger, State> states = new ConcurrentHashMap<>();
    // The ledgers that could not be checked at start-up, since their store was away.
    private final Set<String> unchecked = ConcurrentHashMap.newKeySet();
    private final Map<String, RenameWatch> watches = new ConcurrentHashMap<>();
    private final Periodic ticks = new Periodic("billing", this::tick);
    private final Periodic beats = new Periodic("billing-beat", this::beat);
    private final Periodic walks = new Periodic("billing-walk", this::walk);

    public BillingUpkeep(Ledgers ledgers, Rulebook rulebook, Duration shutdownTime) {
        this.ledgers = ledgers;
        this.rulebook = rulebook;
        this.shutdownTime = shutdownTime;
    }

    @Override
    public void start() {
        rulebook.require("billing", this::check);
        rulebook.watchRules(rules -> {
            if (!inUse().isEmpty()) {
                beats.runHere();
                ticks.every(TICK);
                beats.every(LedgerDirectory.BEAT);
                walks.every(LedgerDirectory.BEAT).runSoon();
            }
        });
    }

    private List<Ledger> inUse() {
        return rulebook.all().stream()
                .filter(rule -> BilledRule.isBilled(rule.rule()))
                .map(ledgers::of)
                .distinct()
                .toList();
    }

    private State stateOf(Ledger ledger) {
        return states.computeIfAbsent(ledger, same -> new State());
    }

    private BillingStore storeOf(Ledger ledger) {
        return ledgers.storeOf(ledger.rule().rule());
    }

    private static Set<String> ledgersOf(Collection<Rule> rules) {
        return rules.stream()
                .filter(BilledRule::isBilled)
                .map(rule -> BilledRule.of(rule).ledger())
                .collect(Collectors.toSet());
    }

    /** At start-up, and before each reload. What can't be checked while the store is away is checked when it is back. */
    private void check(Map<String, Rule> rules) {
        Map<String, Rule> byLedger = new HashMap<>();
        for (Rule rule : rules.values().stream().filter(BilledRule::isBilled).toList()) {
            Rule other = byLedger.put(BilledRule.of(rule).ledger(), rule);
            if (other != null
                    && !(other.limits().equals(rule.limits())
                            && other.plans().equals(rule.plans())
                            && other.store() == rule.store())) {
                throw new InvalidSettingException(
                        rule.about("ledger") + "Rule '" + other.name()
                                + "' has the same ledger, but other limits or another store.",
                        "Give each a ledger of its own, or both the same limits and store.");
            }
            BillingStore store = ledgers.storeOf(rule);
            boolean isKnown = states.entrySet().stream()
                    .anyMatch(known -> known.getValue().isChecked
                            && known.getKey().name().equals(BilledRule.of(rule).ledger()));
            if (store.isShared() && !isKnown) {
                if (ledgers.folder() instanceof DiskFolder disk) {
                    disk.check();
                }
                checkForEarlierNodes(rule, store);
                checkForAbandoned(rule, store, rules.values());
            }
        }
    }

    private static void checkForEarlierNodes(Rule rule, BillingStore store) {
        long endNanos = System.nanoTime() + START_UP_WAIT.toNanos();
        while (store.earlierNodes().getAsInt() != 0
                && !store.isDegraded().getAsBoolean()
                && System.nanoTime() - endNanos < 0) {
            LockSupport.parkNanos(TICK.toNanos() / 25);
        }
        if (store.earlierNodes().getAsInt() > 0) {
            throw new InvalidSettingException(
                    rule.about("billed")
                            + "A node of an earlier release is running, and the two would each sell the same allowance and credit.",
                    "Stop all such nodes, and then start this one.");
        }
    }

    private void checkForAbandoned(Rule rule, BillingStore store, Collection<Rule> rules) {
        for (int triesLeft = 3; triesLeft > 0 && !store.isDegraded().getAsBoolean(); triesLeft--) {
            try {
                InvalidSettingException problem = findAbandoned(rule, rules, false);
                if (problem != null) {
                    throw problem;
                }
                return;
            } catch (StoreUnavailableException | CompletionException e) {
                LOG.debug("The ledger of " + rule.name() + " could not be checked", e);
            }
        }
        unchecked.add(BilledRule.of(rule).ledger());
    }

    private @Nullable InvalidSettingException findAbandoned(Rule rule, Collection<Rule> rules, boolean hasServed) {
        LedgerDirectory directory = new LedgerDirectory(ledgers.hostOf(ledgers.storeOf(rule)));
        List<String> alike = directory.isNew(rule, hasServed) ? directory.alike(rule, ledgersOf(rules)) : List.of();
        String other = directory.findAbandoned(alike);
        if (other == null) {
            if (!alike.isEmpty()) {
                String own = BilledRule.of(rule).ledger();
                watches.put(own, new RenameWatch(directory, own, alike));
            }
            return null;
        }
        // Nothing tells which of several new rules had it, and a wrong guess would move money to another product.
        String candidates = rules.stream()
                .filter(each -> BilledRule.isBilled(each) && each.store() == rule.store())
                .filter(each -> each.equals(rule) || directory.isNew(each, hasServed))
                .map(each -> Text.quote(each.name()))
                .sorted()
                .collect(Collectors.joining(", "));
        return new InvalidSettingException(
                "ratelimit.rules: The ledger " + Text.quote(other)
                        + " has credit or running periods, and no live node uses it. These rules would begin an empty one: "
                        + candidates + ".",
                "A ledger holds a billed rule's customers, and is named after the application and the rule. If you renamed either, write ledger: "
                        + other
                        + " on that rule to keep its customers. If the rule is new and should start empty, write ledger: "
                        + BilledRule.of(rule).ledger() + ".");
    }

    private void tick() {
        ledgers.all().forEach(Ledger::tick);
    }

    private void beat() {
        List<Ledger> inUse = inUse();
        for (Ledger ledger : ledgers.all()) {
            ledger.journal().tidy(false);
            if (storeOf(ledger).isShared()) {
                try {
                    checkLate(ledger);
                    if (inUse.contains(ledger)) {
                        announce(ledger, stateOf(ledger));
                        watchOf(ledger).ifPresent(RenameWatch::check);
                    }
                } catch (StoreUnavailableException | CompletionException e) {
                    LOG.debug("The ledger " + ledger.name() + " missed a beat", e);
                }
                ledger.adoptJournals();
            }
        }
    }

    /** A rule that has since been given its ledger by name needs none. */
    private Optional<RenameWatch> watchOf(Ledger ledger) {
        return Optional.ofNullable(watches.get(ledger.name()))
                .filter(watch -> rulebook.configured().values().stream()
                        .filter(BilledRule::isBilled)
                        .map(BilledRule::of)
                        .anyMatch(rule -> rule.ledger().equals(ledger.name()) && !rule.namesLedger()));
    }

    /** The node is serving by now, so all that is left is to say so. */
    private void checkLate(Ledger ledger) {
        if (unchecked.contains(ledger.name())) {
            InvalidSettingException problem =
                    findAbandoned(ledger.rule().rule(), rulebook.configured().values(), true);
            unchecked.remove(ledger.name());
            if (problem != null) {
                stateOf(ledger).abandonedProblem = problem.getMessage();
                LOG.error(stateOf(ledger).abandonedProblem);
            }
        }
    }

    private void announce(Ledger ledger, State state) {
        LedgerDirectory directory = new LedgerDirectory(ledger.host());
        synchronized (state) {
            // A beat that is missing may mean that the store has lost its list too.
            if (!state.isChecked || state.beat == 0) {
                ledger.isIn(directory.register(ledger.name()));
            }
            state.beat = directory.beat(ledger, state.beat);
            state.isChecked = true;
        }
    }

    private void walk() {
        for (Ledger ledger : inUse()) {
            BillingStore store = storeOf(ledger);
            State state = stateOf(ledger);
            try {
                if (store.earlierNodes().getAsInt() > 0) {
                    state.isImported = false;
                } else if (store.earlierNodes().getAsInt() == 0) {
                    awaitImport(ledger);
                }
                if (store.table() != null && state.isImported && System.nanoTime() - state.nextTableNanos >= 0) {
                    copyToTable(ledger, store, state);
                }
            } catch (StoreUnavailableException | CompletionException e) {
                LOG.debug("The ledger " + ledger.name() + " could not be walked", e);
            }
        }
    }

    /** Returns once every listed wallet of format 1 is in the ledger. */
    void awaitImport(Ledger ledger) {
        State state = stateOf(ledger);
        synchronized (ledger.wallets()) {
            if (!state.isImported && storeOf(ledger).earlierNodes().getAsInt() <= 0) {
                ledger.wallets().importAll(ledger);
                state.isImported = true;
            }
        }
    }

    private static void copyToTable(Ledger ledger, BillingStore store, State state) {
        long startNanos = System.nanoTime();
        try {
            for (String after = ""; after != null; ) {
                LedgerBilling.Scan scan = LedgerBilling.scan(ledger, after);
                requireNonNull(store.table())
                        .replace(ledger.name(), after, scan.last(), scan.rows(), scan.unreadable());
                after = scan.last();
            }
            state.tableProblem = null;
        } catch (StoreUnavailableException e) {
            if (e.getCause() instanceof ProblemException problem) {
                String text = "Statements are not being copied to their table. " + problem.getMessage();
                if (!text.equals(state.tableProblem)) {
                    LOG.warn(text);
                }
                state.tableProblem = text;
            }
        }
        long tookNanos = System.nanoTime() - startNanos;
        state.nextTableNanos = System.nanoTime()
                + Math.max(
                        MIN_TABLE_PAUSE.toNanos(),
                        tookNanos * TABLE_PAUSE_FACTOR * store.nodes().getAsInt());
    }

    /** What an operator must put right, or null. */
    @Override
    public @Nullable String problem() {
        return ledgers.all().stream()
                .flatMap(ledger -> Stream.of(
                        ledger.problem(),
                        ledger.journal().problem(),
                        stateOf(ledger).abandonedProblem,
                        watchOf(ledger).map(RenameWatch::problem).orElse(null),
                        stateOf(ledger).tableProblem,
                        storeOf(ledger).earlierNodes().getAsInt() > 0
                                ? "A node of an earlier release is running, and sells each billed allowance a second time. Stop it."
                                : null))
                .filter(Objects::nonNull)
                .distinct()
                .reduce((one, other) -> one + " " + other)
                .orElse(null);
    }

    @Override
    public void close() {
        ticks.close();
        beats.close();
        walks.close();
        long endNanos = System.nanoTime() + shutdownTime.toNanos();
        for (Ledger ledger : ledgers.all()) {
            Journal journal = ledger.journal();
            journal.sync();
            while (journal.backlogBytes() > 0 && System.nanoTime() - endNanos < 0) {
                if (!journal.book()
                        .copy()
                        .completeOnTimeout(false, endNanos - System.nanoTime(), TimeUnit.NANOSECONDS)
                        .join()) {
                    LockSupport.parkNanos(TICK.toNanos() / 2);
                }
            }
            if (journal.backlogBytes() > 0) {
                LOG.warn("This node stops while its store is unavailable. What it served during the outage under "
                        + Text.quote(ledger.name()) + " stays in "
                        + ledger.host().folder() + ", and is booked by the next node that has that folder.");
            }
            journal.sync();
            journal.tidy(true);
        }
    }
}
