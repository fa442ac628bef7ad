package dev.ratelimit.internal.insight;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.CounterLevel;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.ObservedCaller;
import dev.ratelimit.internal.store.Observer;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Duration;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiPredicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Counts this node's decisions into summaries, and shares those with the other nodes every few seconds. */
public final class Insight implements Observer, Service {

    /** The most callers in a stored sketch. */
    static final int STORED_ROWS = 1_024;

    /**
     * Requests that blocks have refused are no rule's traffic. They are kept under this name, which no rule can have. Part
     * of the stored format.
     */
    public static final String BLOCKS = "all blocks";

    public static final Duration MAX_KEEP = Duration.ofDays(7);

    private static final int MAX_ROWS = 8_192;
    private static final int MIN_ROWS = 16;
    // Shared out between the rules that have traffic.
    private static final int ROWS_OF_ALL_RULES = 262_144;
    private static final Duration INTERVAL = Duration.ofSeconds(4);

    private final MicroClock clock;
    private final SummaryHistory history;
    private final Callers callers;
    private final @Nullable Erasures erasures;
    private final Warnings warnings;
    private final Map<String, RuleTraffic> byRule = new ConcurrentHashMap<>();
    private final RuleTotals totals = new RuleTotals();
    private final Periodic publisher = new Periodic("insight", this::publishAll);

    public Insight(MicroClock clock, SummaryHistory history, Callers callers, Warnings warnings) {
        this.callers = callers;
        this.erasures = history.erasures(clock.nowMillis());
        this.clock = clock;
        this.history = history;
        this.warnings = warnings;
    }

    @Override
    public void start() {
        publisher.every(INTERVAL);
    }

    private RuleTraffic of(Claim claim) {
        return of(claim.rule().name());
    }

    private RuleTraffic of(String rule) {
        RuleTraffic known = byRule.get(rule);
        return known != null ? known : byRule.computeIfAbsent(rule, name -> new RuleTraffic(clock, this::rowsForARule));
    }

    private int rowsForARule() {
        return Math.max(MIN_ROWS, Math.min(MAX_ROWS, ROWS_OF_ALL_RULES / Math.max(1, byRule.size())));
    }

    @Override
    public void decided(Claim claim, Verdict verdict) {
        try {
            ObservedCaller caller = Objects.requireNonNullElse(claim.identity(), ObservedCaller.NOBODY);
            Row.Reason refusal = caller.isExempt() ? null : reasonOf(verdict);
            if (refusal == null && claim.budget().reserves()) {
                // A login counts only once its credentials are rejected, and that comes as an amendment.
                of(claim).noteUsage(caller, usedShareIn(verdict));
            } else {
                of(claim).count(caller, refusal, claim.cost(), usedShareIn(verdict));
            }
        } catch (RuntimeException e) {
            failed(e);
        }
    }

    @Override
    public void blocked(List<Claim> claims) {
        try {
            Map<String, ObservedCaller> names = new LinkedHashMap<>();
            for (Claim claim : claims) {
                ObservedCaller caller = requireNonNull(claim.identity());
                names.putIfAbsent(caller.digest(), caller);
                caller.otherNames().forEach(other -> names.putIfAbsent(other.digest(), other));
            }
            of(BLOCKS).countBlocked(List.copyOf(names.values()));
        } catch (RuntimeException e) {
            failed(e);
        }
    }

    @Override
    public void amended(Claim claim, long deltaUnits) {
        try {
            ObservedCaller caller = requireNonNull(claim.identity());
            if (claim.budget().reserves() && deltaUnits > 0) {
                of(claim).count(caller, null, deltaUnits, 0);
            } else {
                of(claim).amend(caller, deltaUnits);
            }
        } catch (RuntimeException e) {
            failed(e);
        }
    }

    private void failed(RuntimeException failure) {
        warnings.raise(
                "the insight",
                () -> "Insight has failed to count a decision, so its figures are too low: "
                        + Text.quote(failure.toString()) + ". No request was affected.");
    }

    private static Row.@Nullable Reason reasonOf(Verdict verdict) {
        if (verdict.status() == Verdict.Status.ALLOWED || !verdict.claim().isEnforced()) {
            return verdict.status() == Verdict.Status.ALLOWED || verdict.status() == Verdict.Status.UNAVAILABLE
                    ? null
                    : Row.Reason.SHADOW;
        }
        return switch (verdict.status()) {
            case NEVER_FITS -> Row.Reason.NEVER_FITS;
            case MISSING_KEY -> Row.Reason.MISSING_KEY;
            case SHED -> Row.Reason.OVERLOADED;
            case UNAVAILABLE -> Row.Reason.UNAVAILABLE;
            case ALLOWED, REFUSED -> verdict.ban() == null ? Row.Reason.LIMIT : Row.Reason.BANNED;
        };
    }

    /**
     * The share that is used of the longest limit, which is the caller's quota. It is zero in an outage, since a node's
     * own part says nothing of the whole.
     */
    private static double usedShareIn(Verdict verdict) {
        List<LimitBucket> limits = verdict.limits();
        if (verdict.readings().isEmpty()
                || verdict.source() == Verdict.Source.FALLBACK
                || verdict.claim().member() != null) {
            return 0;
        }
        int longest = 0;
        for (int i = 1; i < limits.size(); i++) {
            longest = limits.get(i).limit().periodMicros()
                            > limits.get(longest).limit().periodMicros()
                    ? i
                    : longest;
        }
        CounterLevel level = verdict.readings().get(longest).level();
        // The share is rounded to thousandths, so that few decisions change the list of the callers who have used most.
        return level.size() == 0 ? 0 : Math.floor(1000.0 * (double) level.used() / (double) level.size()) / 1000;
    }

    private void publishAll() {
        saveAllToHistory();
        history.share(this::readErasures);
    }

    private synchronized void saveAllToHistory() {
        long nowMillis = clock.nowMillis();
        byRule.keySet().forEach(this::saveToHistory);
        totals.saveTo(history, nowMillis);
    }

    private synchronized void saveToHistory(String rule) {
        RuleTraffic traffic = byRule.get(rule);
        if (traffic != null) {
            traffic.publish((step, summary) -> {
                history.put(rule, step, summary.startMillis, summary.bytes());
                totals.note(rule, step, summary);
            });
        }
    }

    /** Reads all nodes' summaries, and this node's as of now. It blocks. */
    public Window window(String rule, Duration length) {
        saveToHistory(rule);
        return history.read(rule, length, clock.nowMillis(), this::readErasures, Window::read);
    }

    /** As {@link #window}, for the totals of every rule. */
    public AllRules allRules(Duration length) {
        saveAllToHistory();
        return history.read(RuleTotals.NAME, length, clock.nowMillis(), this::readErasures, AllRules::new);
    }

    /**
     * Takes the callers with these digests out of all nodes' summaries of the rules, and with them those who have one
     * of them as a part. It blocks, and throws if the store is unavailable.
     */
    public void erase(Collection<String> digests, Collection<String> rules) {
        Set<String> marks = Erasures.marksOf(digests);
        if (erasures != null) {
            erasures.announce(marks, clock.nowMillis());
        }
        BiPredicate<String, @Nullable String> isErased = Erasures.matching(marks, callers);
        eraseOwn(isErased);
        Stream.of(rules, byRule.keySet(), List.of(BLOCKS))
                .flatMap(Collection::stream)
                .distinct()
                .forEach(rule -> history.eraseShared(rule, isErased, clock.nowMillis()));
    }

    /** Under the lock, so that no other thread shares a summary between the reading and the erasing. */
    private synchronized void readErasures() {
        Set<String> marks = erasures == null ? Set.of() : erasures.readNew(clock.nowMillis());
        if (!marks.isEmpty()) {
            eraseOwn(Erasures.matching(marks, callers));
        }
    }

    private synchronized void eraseOwn(BiPredicate<String, @Nullable String> isErased) {
        byRule.values().forEach(traffic -> traffic.erase(isErased));
        history.eraseOwn(isErased);
    }

    @Override
    public void close() {
        publisher.close();
        publisher.runHere();
    }
}
