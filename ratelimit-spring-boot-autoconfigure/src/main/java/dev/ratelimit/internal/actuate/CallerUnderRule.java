package dev.ratelimit.internal.actuate;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.billing.BilledRule;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Reveal;
import dev.ratelimit.internal.insight.Insight;
import dev.ratelimit.internal.insight.Window;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.CounterBucket;
import dev.ratelimit.internal.store.FoundCaller;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.StoreUnavailableException;
import dev.ratelimit.internal.store.Verdict;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What one rule knows of one caller: their plan, quotas, ban, refusals and bill.
 *
 * @param keys as {@link Rulebook#keysOf} gives them
 * @param window null if the rule's past traffic is not read
 * @param notes takes what is missing from the answer
 */
record CallerUnderRule(
        CallerOperations callers,
        BillingOperations billing,
        ActiveRule active,
        List<List<List<KeySource>>> keys,
        Caller caller,
        @Nullable Window window,
        Set<String> notes) {
    static final String STORE_IS_AWAY = "The store is unavailable, so quotas, bans and bills are missing.";
    private static final int PARTS_SHOWN = 10;

    private Rule rule() {
        return active.rule();
    }

    /** Whether the rule's key gives such callers. */
    boolean isWholeKey() {
        return !rule().isAdaptive() && keys.stream().anyMatch(key -> CallerNames.fits(caller.parts(), key, rule()));
    }

    private boolean mayHaveCounts(boolean isSeen) {
        // The in-memory store has to search for a digest, so that is done only where there is traffic.
        return isWholeKey()
                || (!rule().hasOneBudget()
                        && (caller.parts().isEmpty()
                                ? isSeen
                                        || (callers.insight().insight() == null
                                                && !active.standard().counts().isUnused())
                                : isSeen || caller.source().equals(Caller.Value.GIVEN)));
    }

    /**
     * Null if the rule knows nothing of them.
     *
     * @param isNamed whether the operator has named just this caller, who then has a bill even if it is empty
     */
    @Nullable
    Map<String, Object> view(@Nullable String chosenPlan, boolean isNamed) {
        Window.TopCaller traffic = window == null ? null : window.trafficOf(caller.digest());
        List<Map<String, Object>> overrides = new OverrideViews(
                        callers.operations().admin().changes())
                .ofCallers(rule().name(), List.of(caller.digest()));
        Set<String> digests = new LinkedHashSet<>(List.of(caller.digest()));
        List<Map<String, Object>> counts = new ArrayList<>();
        Map<String, Object> view = Views.of(
                "rule",
                rule().name(),
                "mode",
                Text.spell(active.mode()),
                "limitsGuesses",
                rule().limitsGuesses(),
                "needsName",
                needsName(callers.operations(), rule(), caller));
        view.putAll(Views.of("cost", highCost(), "isShared", rule().isDivided() || rule().isAdaptive()));
        boolean isKnown = traffic != null || !overrides.isEmpty();
        try {
            String plan = addPlan(view, chosenPlan, traffic != null);
            if (mayHaveCounts(isKnown)) {
                Verdict own = peek(callers.operations(), active, caller, plan);
                counts.add(countOf(own, null));
                view.put("limit", Views.limits(limitsIn(own)));
                isKnown |= own.ban() != null || usedRatesIn(own).findAny().isPresent();
            }
            isKnown |= addThoseWithThePart(view, counts, digests, plan);
            isKnown |= addBill(view, isNamed);
        } catch (StoreUnavailableException | IllegalStateException e) {
            if (!(e instanceof StoreUnavailableException || e.getCause() instanceof StoreUnavailableException)) {
                throw e;
            }
            view.put("isPartial", true);
            notes.add(e instanceof IllegalStateException ? String.valueOf(e.getMessage()) : STORE_IS_AWAY);
        }
        List<Map<String, Object>> refusals = refusalsOf(digests);
        view.putAll(Views.of(
                "counts",
                counts,
                "override",
                overrides.isEmpty() ? null : overrides.get(0),
                "allowed",
                traffic == null ? null : traffic.allowed(),
                "refusals",
                refusals));
        return isKnown || !refusals.isEmpty() ? view : null;
    }

    /** A request names the plan, so a look-up can know only the one that was seen last. A ledger keeps its own. */
    private @Nullable String addPlan(Map<String, Object> view, @Nullable String chosen, boolean isSeen) {
        if (active.plans().isEmpty() || BilledRule.isBilled(rule())) {
            return null;
        }
        Window seenIn = isSeen ? window : longestWindow();
        boolean isKnown = seenIn != null && seenIn.trafficOf(caller.digest()) != null;
        String plan = chosen != null ? chosen : isKnown ? requireNonNull(seenIn).planOf(caller.digest()) : planInUse();
        view.put("plan", active.listsPlan(plan) ? plan : null);
        view.put("planIs", chosen != null ? "chosen" : isKnown ? "seen" : "unknown");
        return plan;
    }

    /** Each period has its own count, so under the rule's own limit a plan's quota with another period would seem unused. */
    private @Nullable String planInUse() {
        if (!isWholeKey()) {
            return null;
        }
        Set<String> periods = active.limits().stream().map(Limit::periodLabel).collect(Collectors.toSet());
        for (Map.Entry<String, List<Limit>> plan : rule().plans().entrySet()) {
            Set<String> others = plan.getValue().stream()
                    .map(Limit::periodLabel)
                    .filter(period -> !periods.contains(period))
                    .collect(Collectors.toSet());
            if (periods.addAll(others)) {
                Verdict peeked = peek(callers.operations(), active, caller, plan.getKey());
                if (usedRatesIn(peeked).anyMatch(limit -> others.contains(limit.periodLabel()))) {
                    return plan.getKey();
                }
            }
        }
        return null;
    }

    private @Nullable Window longestWindow() {
        Insight insight = callers.insight().insight();
        return insight == null || !isWholeKey()
                ? null
                : insight.window(rule().name(), callers.insight().keep());
    }

    /** A ledger and a resolver know a caller by name, so for a digest their limits may be others than a look-up finds. */
    static boolean needsName(Operations operations, Rule rule, Caller caller) {
        return caller.parts().isEmpty()
                && (BilledRule.isBilled(rule) || operations.claims().mayBlock(rule));
    }

    static Verdict peek(Operations operations, ActiveRule active, Caller caller, @Nullable String plan) {
        return operations.peek(operations.claims().ofLookUp(active, caller, plan));
    }

    static List<Limit> limitsIn(Verdict peeked) {
        return peeked.limits().stream()
                .filter(bucket -> !(bucket instanceof CounterBucket counter && counter.isUnlimited()))
                .map(LimitBucket::limit)
                .toList();
    }

    private static Stream<Integer> ratesIn(Verdict peeked) {
        return IntStream.range(
                        0, Math.min(peeked.limits().size(), peeked.readings().size()))
                .filter(i -> !(peeked.limits().get(i) instanceof CounterBucket))
                .boxed();
    }

    private static Stream<Limit> usedRatesIn(Verdict peeked) {
        return ratesIn(peeked)
                .filter(i -> PartLookUp.isInUse(
                        peeked.limits().get(i), peeked.readings().get(i)))
                .map(i -> peeked.limits().get(i).limit());
    }

    /** {@code name} is given for one of several callers who share a part of their key. An allowance shows in the bill. */
    private Map<String, Object> countOf(Verdict peeked, @Nullable String name) {
        Reading ban = peeked.ban();
        long lowCost = rule().costRange().getMin();
        long highCost = highCost();
        boolean isRefused = callers.operations().refuses(peeked, lowCost);
        return Views.of(
                "caller",
                name,
                "refused",
                isRefused,
                "refusesCostly",
                isRefused || (highCost > lowCost && callers.operations().refuses(peeked, highCost)),
                "bannedFor",
                ban == null
                        ? null
                        : Duration.of(ban.waitMicros(), ChronoUnit.MICROS).toString(),
                "quotas",
                ratesIn(peeked)
                        .map(i -> quotaOf(
                                peeked.limits().get(i), peeked.readings().get(i)))
                        .toList());
    }

    /** The highest cost in the rule's settings, or the mean of the caller's own calls if that is higher. */
    private long highCost() {
        Window.TopCaller traffic = window == null ? null : window.trafficOf(caller.digest());
        long mean = traffic == null || traffic.allowed() == 0 ? 1 : traffic.units() / traffic.allowed();
        return Claim.checkCost(Math.max(1, Math.max(mean, rule().costRange().getMax())));
    }

    private static Map<String, Object> quotaOf(LimitBucket bucket, Reading reading) {
        boolean isInUse = PartLookUp.isInUse(bucket, reading);
        boolean isQueue = bucket.kind() == Bucket.Kind.LEAKY_BUCKET;
        return Views.of(
                "limit",
                bucket.limit().toString(),
                "inUse",
                isInUse,
                "isConcurrent",
                bucket.limit().isConcurrent(),
                "size",
                isQueue ? null : reading.burst(),
                "left",
                Math.max(0, reading.remaining()),
                "wholeAt",
                isInUse && !bucket.limit().isConcurrent()
                        ? Instant.ofEpochMilli(reading.resetAtMicros() / 1000).toString()
                        : null);
    }

    private boolean addThoseWithThePart(
            Map<String, Object> view, List<Map<String, Object>> counts, Set<String> digests, @Nullable String plan) {
        if (caller.parts().size() != 1
                || keys.stream()
                        .filter(key -> key.size() > 1)
                        .flatMap(List::stream)
                        .noneMatch(part -> CallerNames.fits(caller.parts(), List.of(part), rule()))) {
            return false;
        }
        if (window != null) {
            digests.addAll(window.refusedWithPart(caller.source() + "=" + caller.text()));
        }
        Operations operations = callers.operations();
        List<FoundCaller> found = operations.resets().callersWith(active, caller);
        found.forEach(each -> digests.add(each.caller().digest()));
        Reveal reveal = operations.admin().revealUnderRules();
        List<Verdict> used = new PartLookUp(operations.resets(), operations.claims(), reveal).used(active, found, plan);
        used.stream()
                .limit(PARTS_SHOWN)
                .forEach(each -> counts.add(countOf(each, nameOf(each.claim().caller(), reveal))));
        view.put("moreCounts", Math.max(0, used.size() - PARTS_SHOWN));
        return !used.isEmpty();
    }

    /** The part that the operator has typed is no secret to them. */
    private String nameOf(Caller whole, Reveal reveal) {
        Set<String> sources = new HashSet<>(reveal.sources());
        sources.add(caller.source());
        return Reveal.spell(new Reveal(sources).nameOf(whole.parts()), whole.digest());
    }

    private boolean addBill(Map<String, Object> view, boolean isNamed) {
        if (!BilledRule.isBilled(rule())
                || caller.parts().size() != 1
                || !caller.source().equals(rule().onlySource().tag())) {
            return false;
        }
        String customer = caller.parts().get(0).text();
        try {
            Map<String, Object> bill = billOf(billing, rule().name(), customer);
            view.put("bill", bill);
            return isNamed
                    || !List.of().equals(bill.get("statements"))
                    || !List.of().equals(bill.get("grants"));
        } catch (InvalidSettingException noCustomersName) {
            return false;
        }
    }

    static Map<String, Object> billOf(BillingOperations billing, String rule, String customer) {
        Map<String, Object> bill = Views.of(
                "customer",
                customer,
                "running",
                Views.statement(billing.billing().statement(rule, customer)),
                "inForce",
                billing.inForce(rule, customer));
        bill.putAll(billing.statements(rule, customer, null, null, null));
        bill.putAll(billing.grants(rule, customer));
        return bill;
    }

    private List<Map<String, Object>> refusalsOf(Set<String> digests) {
        if (window == null) {
            return List.of();
        }
        if (isWholeKey()) {
            notes.addAll(RefusalViews.notesOn(rule().name(), window, caller.digest()));
        }
        return RefusalViews.byReason(window, digests);
    }
}
