package dev.ratelimit.internal.rulebook;

import dev.ratelimit.AnchorResolver;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.store.Customer;
import dev.ratelimit.internal.store.WalletBucket;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Instant;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;
import org.springframework.util.function.SingletonSupplier;

/** Works out whom a billed rule counts, and from when their periods run. */
public final class Customers {

    private static final Instant EARLIEST = Instant.parse("1900-01-01T00:00:00Z");
    private static final Instant LATEST = Instant.parse("2200-01-01T00:00:00Z");
    private static final Customer.Anchor CALENDAR = new Customer.Anchor(null, true);

    // Apart, since a name has one place among the hot ones, whatever its source.
    private final Supplier<Callers> formerCallers;
    private final Supplier<@Nullable AnchorResolver> anchors;
    private final ResolverFailures failures;

    public Customers(
            String namespace, Supplier<@Nullable AnchorResolver> anchors, MicroClock clock, Warnings warnings) {
        this.formerCallers = SingletonSupplier.of(() -> new Callers(namespace));
        this.anchors = anchors;
        this.failures = new ResolverFailures(
                "AnchorResolver",
                "the running period stands, or a new one follows the calendar",
                "so some customers' periods may end on the wrong day. The log's errors say why. Have it return an Instant, or null.",
                clock,
                warnings);
    }

    boolean hasResolver() {
        return anchors.get() != null;
    }

    /** Whichever source or expression gave a name, it is the same customer. */
    static List<Caller.Value> named(List<Caller.Value> values, Rule rule) {
        Assert.isTrue(values.size() == 1, () -> "Rule '" + rule.name() + "' is billed, so its key has one part");
        Caller.Value value = values.get(0);
        KeySource source = rule.customerSource();
        if (value.isMissing()) {
            return values;
        }
        if (value.text().isEmpty() || value.text().length() > Customer.MAX_NAME_CHARS) {
            return List.of(Caller.Value.missing(source + " of 1 to " + Customer.MAX_NAME_CHARS + " characters"));
        }
        return List.of(Callers.counted(source, value.text()));
    }

    /** {@code fromCode} is whether the call would have been counted under a key from code, were the rule not billed. */
    public Customer of(
            ActiveRule rule, Caller caller, WalletBucket wallet, boolean fromCode, Supplier<@Nullable String> plan) {
        String name = caller.parts().get(0).text();
        return new Customer(
                name,
                wallet,
                anchorOf(rule, caller, plan),
                fromCode ? formerCallers.get().digestOf(Callers.given(name)) : null);
    }

    private Customer.Anchor anchorOf(ActiveRule rule, Caller caller, Supplier<@Nullable String> plan) {
        AnchorResolver resolver = anchors.get();
        Instant anchor = null;
        try {
            anchor = resolver == null
                    ? null
                    : resolver.resolve(new Question(rule.rule().name(), caller, plan));
            if (anchor != null && (anchor.isBefore(EARLIEST) || anchor.isAfter(LATEST))) {
                throw new IllegalArgumentException("An anchor lies between " + EARLIEST + " and " + LATEST);
            }
            return anchor == null ? CALENDAR : new Customer.Anchor(anchor, true);
        } catch (Exception e) {
            failures.report(rule, anchor, e);
            return Customer.Anchor.UNKNOWN;
        }
    }
}
