package dev.ratelimit.internal.protocol;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.account.FilterStage;
import dev.ratelimit.internal.origin.MatchedRule;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.CallOptions;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.Claim;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Applies the rules whose {@code match} names a protocol. It remembers which rules match each method and destination. */
public final class ProtocolRules {
    // A client chooses its destinations, so the cache is bounded by their length. It takes about 4 MB at most.
    private static final int MAX_CACHED_CHARS = 2_000_000;
    private static final int CHARS_FOR_AN_OBJECT = 150;

    // A session's messages come one at a time, so all its others would queue behind one that waits.
    private static final CallOptions NO_WAITING = new CallOptions() {
        @Override
        public Duration statedMaxWait() {
            return Duration.ZERO;
        }
    };

    /** {@code specific} leaves out the patterns that match everything, and is null if there is no other. */
    private record Match(MatchedRule any, @Nullable MatchedRule specific) {}

    private final Rulebook rulebook;
    private final Claims claims;
    private volatile Function<Target, List<Match>> matches = target -> List.of();

    public ProtocolRules(Rulebook rulebook, Claims claims) {
        this.rulebook = rulebook;
        this.claims = claims;
        rulebook.watchRules(rules -> matches = cacheOf(rules.values()));
    }

    private static Function<Target, List<Match>> cacheOf(Collection<Rule> all) {
        List<Rule> rules = all.stream()
                .filter(rule -> rule.match().stream().anyMatch(Route::isBeyondHttp))
                .toList();
        if (rules.isEmpty()) {
            return target -> List.of();
        }
        LoadingCache<Target, List<Match>> cache = Caffeine.newBuilder()
                .maximumWeight(MAX_CACHED_CHARS)
                .weigher(ProtocolRules::weightOf)
                .executor(Runnable::run)
                .build(target -> matchesOf(target, rules));
        return cache::get;
    }

    /** A match may hold as much text again, in the values of its variables. */
    private static int weightOf(Target target, List<Match> found) {
        long chars = target.spellings().stream().mapToLong(String::length).sum();
        return (int) Math.min(Integer.MAX_VALUE, (chars + CHARS_FOR_AN_OBJECT) * (1 + 2L * found.size()));
    }

    private static List<Match> matchesOf(Target target, List<Rule> rules) {
        List<Match> found = new ArrayList<>();
        for (Rule rule : rules) {
            MatchedRule any = match(rule, target, false);
            if (any != null) {
                found.add(new Match(any, match(rule, target, true)));
            }
        }
        return found;
    }

    private static boolean isCatchAll(Route route) {
        return route.pattern().chars().allMatch(letter -> letter == '/' || letter == '*');
    }

    /** The first of the rule's patterns that covers a spelling which the rule doesn't except. */
    private static @Nullable MatchedRule match(Rule rule, Target target, boolean skipsCatchAll) {
        for (Route route : rule.match()) {
            for (String spelling : target.spellings()) {
                Map<String, String> variables =
                        skipsCatchAll && isCatchAll(route) ? null : target.match(route, spelling);
                if (variables != null
                        && rule.except().stream().allMatch(left -> target.match(left, spelling) == null)) {
                    return new MatchedRule(rule, variables::get);
                }
            }
        }
        return null;
    }

    /** {@code inherited} are the login rules of the HTTP request that carries the call. */
    public ProtocolOrigin open(ProtocolCaller caller, Account account, List<MatchedRule> inherited) {
        List<MatchedRule> loginRules = new ArrayList<>(inherited);
        for (Match match : matches.apply(caller.target())) {
            if (match.any().rule().countsRejections()) {
                loginRules.add(match.any());
            }
        }
        return new ProtocolOrigin(caller, account, List.copyOf(loginRules));
    }

    /** Gives null if no rule asks anything. A probe skips the rules that reach it only by matching everything. */
    public @Nullable Entry enter(ProtocolOrigin origin, boolean isProbe) {
        ProtocolCaller caller = origin.caller();
        CallOptions options = Route.STOMP.equals(caller.target().protocol()) ? NO_WAITING : CallOptions.OF_THE_RULE;
        List<Claim> made = new ArrayList<>(1);
        for (Match match : matches.apply(caller.target())) {
            Rule rule = match.any().rule();
            // The login guard applies a login rule. Only an anonymous call to a handler that it names is itself a try.
            MatchedRule matched =
                    rule.countsRejections() && (rule.loginName() != null || caller.valueOf(KeySource.USER) != null)
                            ? null
                            : isProbe || rule.countsRejections() ? match.specific() : match.any();
            if (matched != null) {
                Optional.ofNullable(claims.of(rulebook.lastInForce(rule.name()), matched.viewOf(caller, null), options))
                        .ifPresent(made::add);
            }
        }
        return made.isEmpty() ? null : origin.account().enter(FilterStage.AFTER_SECURITY, made);
    }
}
