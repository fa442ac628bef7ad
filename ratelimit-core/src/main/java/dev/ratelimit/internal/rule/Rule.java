package dev.ratelimit.internal.rule;

import java.time.Duration;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.function.Predicate;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A rule as configured.
 *
 * @param id names its buckets; differs from {@code name} only for an annotation's inline rule
 * @param when must all hold for the rule to apply
 * @param plan null if the global key source names the plan
 * @param plans by lower-case name
 * @param exempt null if nobody is exempt
 * @param ban zero for none
 * @param failureStatuses null for every error status and every exception
 * @param notifyAt percentages, in ascending order
 * @param stage null for the one that its key implies
 * @param showsQuota whether it shows in the headers of requests that it allows
 * @param store null for the global one
 * @param extensions the settings of the features outside the core that it uses
 */
public record Rule(
        String name,
        String id,
        List<Route> match,
        List<Route> except,
        List<Condition> when,
        List<KeyPart> key,
        List<Limit> limits,
        Algorithm algorithm,
        Duration maxWait,
        @Nullable PlanSource plan,
        Map<String, List<Limit>> plans,
        long cost,
        Map<String, Long> costs,
        Count count,
        boolean resetOnSuccess,
        Duration ban,
        @Nullable Condition exempt,
        Mode mode,
        FailurePolicy onFailure,

        MissingKey missingKey,
        @Nullable FailureStatuses failureStatuses,
        List<Integer> notifyAt,

        @Nullable SecuritySide stage,
        boolean showsQuota,
        @Nullable StoreName store,
        List<RuleExtension> extensions) {

    public static final String ANONYMOUS_PLAN = "anonymous";

    /** A token-bucket rule with every option at its default. */
    public static Rule inline(String name, String id, List<Limit> limits, FailurePolicy onFailure) {
        return new Rule(
                name,
                id,
                List.of(),
                List.of(),
                List.of(),
                isAdaptive(limits) ? KeyPart.GLOBAL_KEY : KeyPart.DEFAULT_KEY,
                limits,
                Algorithm.TOKEN_BUCKET,
                Duration.ZERO,
                null,
                Map.of(),
                1,
                Map.of(),
                Count.ALL,
                false,
                Duration.ZERO,
                null,
                Mode.ENFORCE,
                onFailure,
                MissingKey.ADDRESS,
                null,
                List.of(),
                null,
                true,
                null,
                List.of());
    }

    /** Whether it is an annotation's own. */
    public boolean isInline() {
        return !id.equals(name);
    }

    /** Null if the rule doesn't use that feature. */
    public <T extends RuleExtension> @Nullable T extension(Class<T> type) {
        for (int i = 0; i < extensions.size(); i++) {
            if (type.isInstance(extensions.get(i))) {
                return type.cast(extensions.get(i));
            }
        }
        return null;
    }

    /** Whether a feature counts one of its limits in place of the store's algorithms. */
    public boolean hasOwnCounter() {
        return extension(RuleExtension.Counting.class) != null;
    }

    /** Whether its limit is divided between callers, and doesn't go to whoever comes first. */
    public boolean isDivided() {
        return extension(RuleExtension.Dividing.class) != null;
    }

    public long costOf(@Nullable String method) {
        if (method == null || costs.isEmpty()) {
            return cost;
        }
        return costs.getOrDefault(method, method.equals("HEAD") ? costs.getOrDefault("GET", cost) : cost);
    }

    /** The costs that its settings give to calls. Code may state others. */
    public LongSummaryStatistics costRange() {
        return LongStream.concat(LongStream.of(cost), costs.values().stream().mapToLong(Long::longValue))
                .summaryStatistics();
    }

    public List<Route> httpMatch() {
        return match.stream().filter(route -> !route.isBeyondHttp()).toList();
    }

    public boolean runsAfterSecurity() {
        return stage == null ? needsSecurity() : stage == SecuritySide.AFTER_SECURITY;
    }

    /**
     * Whether it charges only calls whose credentials are rejected. Until that is known, a call is counted as in flight,
     * and no more may be in flight than the rates have room for.
     */
    public boolean countsRejections() {
        return count == Count.FAILED_LOGINS;
    }

    /** Whether it may be what stands between a client and guessing passwords. */
    public boolean limitsGuesses() {
        return count.isOfFailures() || loginName() != null;
    }

    /** The {@code login-name} in its key. */
    public @Nullable KeySource loginName() {
        for (KeyPart part : key) {
            for (KeySource source : part.sources()) {
                if (source.type() == KeySource.Type.LOGIN_NAME) {
                    return source;
                }
            }
        }
        return null;
    }

    /** The key of a rule with its own counter has only this source. */
    public KeySource onlySource() {
        return key.get(0).sources().get(0);
    }

    /**
     * The source in which the rule looks for a login name. A rule that counts failed logins has one even if its key
     * doesn't, to tell whether a request tries to log in.
     */
    public @Nullable KeySource loginSource() {
        KeySource own = loginName();
        return own == null && countsRejections() ? KeySource.LOGIN_NAME : own;
    }

    /** Begins a message about one of its settings. */
    public String about(String setting) {
        return "ratelimit.rules." + name + "." + setting + ": ";
    }

    private boolean needsSecurity() {
        return readsGlobalPlan() || allSources().anyMatch(KeySource::needsSecurity);
    }

    /** Tells apart the callers between whom its limit is divided. Null if nothing does. */
    public @Nullable KeyPart dividedBy() {
        RuleExtension.Dividing divided = extension(RuleExtension.Dividing.class);
        return divided == null ? null : divided.sharedBy();
    }

    public boolean readsPlan() {
        return !plans.isEmpty() || isDividedByPlan();
    }

    public boolean readsGlobalPlan() {
        return plan == null && readsPlan();
    }

    public boolean isDividedByPlan() {
        RuleExtension.Dividing divided = extension(RuleExtension.Dividing.class);
        return divided != null && divided.readsPlan();
    }

    public boolean isAdaptive() {
        return isAdaptive(limits);
    }

    public static boolean isAdaptive(List<Limit> limits) {
        return !limits.isEmpty() && limits.get(0).isAdaptive();
    }

    /** Its own limits and those of its plans. */
    public List<Limit> allLimits() {
        return Stream.concat(limits.stream(), plans.values().stream().flatMap(List::stream))
                .toList();
    }

    public boolean hasOnlyConcurrencyLimits() {
        List<Limit> all = allLimits();
        return !all.isEmpty() && all.stream().allMatch(Limit::isConcurrent);
    }

    /** Whether all callers have one budget, so that a key which code gives can only say whose share a call is. */
    public boolean hasOneBudget() {
        return isAdaptive() || (dividedBy() != null && key.equals(KeyPart.GLOBAL_KEY));
    }

    /** Whether all that it reads of a request is in the request's head. */
    public boolean readsOnlyTheHead() {
        return !needsSecurity() && !countsRejections() && allSources().allMatch(KeySource::isInTheHead);
    }

    public Stream<KeySource> allSources() {
        return Stream.concat(allKeyParts().stream().flatMap(part -> part.sources().stream()), sourcesBesideKey());
    }

    /** What its conditions and its own {@code plan} read, also of a call that states its key. */
    public Stream<KeySource> sourcesBesideKey() {
        return Stream.concat(
                Stream.concat(when.stream(), Stream.ofNullable(exempt)).flatMap(Condition::sources),
                plan == null ? Stream.empty() : plan.sources().stream());
    }

    /** Its key, and whom it is shared by. */
    public List<KeyPart> allKeyParts() {
        return Stream.concat(key.stream(), Stream.ofNullable(dividedBy())).toList();
    }

    /** Whether the way in which a call ends can change its charge. */
    public boolean countsOutcome() {
        return count != Count.ALL || resetOnSuccess;
    }

    /** Whether its conditions or its plans can't do without the login. */
    public boolean choosesByLogin() {
        return readsGlobalPlan() || sourcesBesideKey().anyMatch(KeySource::isOfTheLogin);
    }

    /** Reads limits that are to stand in for this rule's own. */
    public List<Limit> readLimits(String text) {
        List<Limit> read = LimitGrammar.limits(text, algorithm, extensions);
        if (!read.isEmpty() && isAdaptive(read) != isAdaptive()) {
            throw new InvalidSettingException(
                    Text.quote(text) + " would change whether the rule is adaptive.",
                    isAdaptive()
                            ? "To hold an adaptive rule at one number, give it equal bounds, as in adaptive min 8 max 8."
                            : "Give a rate or a concurrency limit.");
        }

        return read;
    }

    /** Refuses a constant cost that no caller could ever pay. A limit of zero is meant to refuse, so it passes. */
    public void checkAffordable(long constantCost) {
        RuleExtension.Counting extension = extension(RuleExtension.Counting.class);
        Predicate<List<Limit>> tooSmall = list -> list.stream()
                .filter(limit -> extension == null || !limit.equals(extension.ownAmong(list)))
                .anyMatch(limit -> !limit.isConcurrent() && limit.count() > 0 && constantCost > limit.burst());
        if (tooSmall.test(limits) && plans.values().stream().allMatch(tooSmall)) {
            throw new InvalidSettingException(
                    "A cost of " + constantCost + " can never fit in " + limits + ".",
                    "Lower the cost, or raise the limit or its burst.");
        }
    }
}
