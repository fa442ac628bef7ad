package dev.ratelimit.internal.billing;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.AnchorResolver;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.format.Digests;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.Budgets;
import dev.ratelimit.internal.rulebook.Extension;
import dev.ratelimit.internal.rulebook.PlanLookup;
import dev.ratelimit.internal.rulebook.ResolverFailures;
import dev.ratelimit.internal.rulebook.ResolverRequest;
import dev.ratelimit.internal.rulebook.Selection;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.ObservedCaller;
import dev.ratelimit.internal.store.RateBucket;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.function.Function;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;
import org.springframework.util.function.SingletonSupplier;

/** A node's ledgers, and billing's part in compiling a rule and making a claim. */
public final class Ledgers implements Extension {
    private static final Instant EARLIEST = Instant.parse("1900-01-01T00:00:00Z");
    private static final Instant LATEST = Instant.parse("2200-01-01T00:00:00Z");
    private static final int MAX_PLAN_CHARS = 100;

    private record Key(Store store, String ledger) {}

    private final LedgerSettings settings;
    private final Function<Rule, BillingStore> stores;
    private final JournalFolder folder;
    private final LongSupplier random;
    private final Executor background;
    private final Supplier<@Nullable AnchorResolver> anchors;
    private final ResolverFailures failures;
    // Made at their first use, since both are large and most applications bill nothing.
    private final Supplier<Callers> tags = SingletonSupplier.of(() -> new Callers(""));
    private final Supplier<LastBalances> lastBalances;
    private final Map<Key, Ledger> ledgers = new ConcurrentHashMap<>();
    private final Map<String, Ledger> byRule = new ConcurrentHashMap<>();

    public Ledgers(
            LedgerSettings settings,
            Function<Rule, BillingStore> stores,
            JournalFolder folder,
            Supplier<@Nullable AnchorResolver> anchors,
            MicroClock intervalClock,
            LongSupplier random,
            Executor background) {
        this.settings = settings;
        this.stores = stores;
        this.folder = folder;
        this.anchors = anchors;
        this.random = random;
        this.background = background;
        this.lastBalances = SingletonSupplier.of(() -> new LastBalances(settings.capacity()));
        this.failures = new ResolverFailures(
                "AnchorResolver",
                "the customer's last anchor stands",
                "so a new anchor may be noticed late. The log's errors say why. Have it return an Instant, or null.",
                intervalClock,
                settings.warnings());
    }

    LedgerSettings settings() {
        return settings;
    }

    JournalFolder folder() {
        return folder;
    }

    BillingStore storeOf(Rule rule) {
        return stores.apply(rule);
    }

    /** Also those of rules that a reload has removed, whose journals must still be booked. */
    Collection<Ledger> all() {
        return ledgers.values();
    }

    @SuppressWarnings("ReferenceEquality") // Only speed depends on it.
    Ledger of(ActiveRule rule) {
        Ledger known = byRule.get(rule.rule().name());
        if (known != null && known.rule() == rule) {
            return known;
        }
        BillingStore store = stores.apply(rule.rule());
        Ledger ledger = ledgers.computeIfAbsent(
                new Key(store.store(), BilledRule.of(rule.rule()).ledger()),
                key -> new Ledger(key.ledger(), rule, hostOf(store)));
        ledger.follow(rule);
        byRule.put(rule.rule().name(), ledger);
        return ledger;
    }

    LedgerHost hostOf(BillingStore store) {
        return new LedgerHost(
                store.store(),
                store.index(),
                store.nodes(),
                new StoreClock(store.timeOfDay(), store.intervalClock()),
                store.isShared() ? folder : new MemoryFolder(),
                Digests.of(store.address(), Digests.CALLER_CHARS),
                settings,
                lastBalances.get(),
                tags.get(),
                random,
                store.isShared() ? background : Runnable::run);
    }

    @Override
    public boolean appliesTo(Rule rule) {
        return BilledRule.isBilled(rule);
    }

    @Override
    public List<LimitBucket> bucketsOf(Rule rule, List<Limit> limits, List<LimitBucket> plain) {
        String id = Ledger.Ids.of(BilledRule.of(rule).ledger()).counter();
        String text = limits.isEmpty()
                ? "unlimited"
                : limits.stream().map(Limit::toString).collect(Collectors.joining(", "));
        Limit allowance = BilledRule.allowanceAmong(limits);
        List<LimitBucket> buckets = new ArrayList<>(plain);
        if (allowance != null) {
            int at = limits.indexOf(allowance);
            buckets.set(at, new Allowance(id, (RateBucket) plain.get(at), text));
        } else {
            Limit unlimited = BilledRule.unlimitedUnder(rule);
            String plainId =
                    Budgets.idOf(settings.namespace(), rule, Bucket.Kind.FIXED_WINDOW, unlimited.periodLabel());
            RateBucket window = new RateBucket(
                    plainId,
                    rule.name(),
                    Bucket.Kind.FIXED_WINDOW,
                    unlimited,
                    MicroClock.micros(rule.maxWait()),
                    settings.zone(),
                    null);
            buckets.add(new Allowance(id, window, text));
        }
        return buckets;
    }

    /** Whichever source or expression gave a name, it is the same customer. */
    @Override
    public List<Caller.Value> counted(Rule rule, List<Caller.Value> values) {
        Assert.isTrue(values.size() == 1, () -> "Rule '" + rule.name() + "' is billed, so its key has one part");
        Caller.Value value = values.get(0);
        if (value.isMissing()) {
            return values;
        }
        return List.of(
                Names.isValid(value.text())
                        ? Callers.counted(rule.onlySource(), value.text())
                        : Caller.Value.missing(
                                rule.onlySource() + " of 1 to " + Names.MAX_CHARS + " characters of valid Unicode"));
    }

    @Override
    public boolean hasResolver() {
        return anchors.get() != null;
    }

    @Override
    public Claim extend(Claim claim, CallDetails call) {
        Customer customer = customerOf(call.rule(), call.caller(), requireNonNull(call.selection()));
        ObservedCaller observed = claim.identity();
        // A job's call gives no plan, and insight must not take that for a customer who has none.
        return observed == null || customer.stated().knowsPlan()
                ? claim.attaching(customer)
                : claim.attaching(customer)
                        .as(observed.onPlan(
                                call.rule().listedPlan(customer.likelyTerms().plan())));
    }

    private Customer customerOf(ActiveRule rule, Caller caller, Selection selection) {
        Ledger ledger = of(rule);
        PlanLookup plan = selection.plan();
        boolean readsPlan = plan.reads() > 0;
        int readsBefore = plan.reads();
        long anchorMicros = Terms.NO_ANCHOR;
        boolean knowsAnchor = true;
        AnchorResolver resolver = anchors.get();
        Instant anchor = null;
        try {
            anchor = resolver == null
                    ? null
                    : resolver.resolve(new ResolverRequest(rule.rule().name(), caller, plan));
            if (anchor != null && (anchor.isBefore(EARLIEST) || anchor.isAfter(LATEST))) {
                throw new IllegalArgumentException("An anchor lies between " + EARLIEST + " and " + LATEST);
            }
            anchorMicros = anchor == null ? anchorMicros : Moment.microsOf(anchor);
            knowsAnchor = !plan.wasMissedSince(readsBefore);
        } catch (Exception e) {
            failures.report(rule, anchor, e);
            knowsAnchor = false;
        }
        // An operator's block lies over what the customer has bought, and doesn't replace it.
        boolean isBlock = selection.budget().isBlock();
        String planName = readsPlan ? nameOf(plan.get(), rule) : "";
        String own =
                selection.isOwn() && !isBlock ? Allowance.of(selection.budget()).limits() : "";
        Budget budget = isBlock ? StatedTerms.budgetOf(planName, "", rule) : selection.budget();
        StatedTerms stated = new StatedTerms(
                Terms.of(planName, own, anchorMicros, Allowance.of(budget).limit()),
                !(readsPlan && plan.wasMissedSince(0)),
                selection.isOwnKnown() && !isBlock,
                knowsAnchor);
        String name = caller.parts().get(0).text();
        return new Customer(ledger, rule, name, ledger.host().tagOf(name), stated, false);
    }

    private static String nameOf(@Nullable String plan, ActiveRule rule) {
        String name = plan == null ? "" : plan.toLowerCase(Locale.ROOT);
        if (rule.plans().containsKey(name)) {
            return name;
        }
        return name.equals(Rule.ANONYMOUS_PLAN) || name.length() > MAX_PLAN_CHARS ? "" : name;
    }
}
