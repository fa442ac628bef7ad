package dev.ratelimit.internal.protocol;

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
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Applies the rules whose {@code match} names a protocol. */
public record ProtocolRules(Rulebook rulebook, Claims claims) {

    // A session's messages come one at a time, so all its others would queue behind one that waits.
    private static final CallOptions NO_WAITING = new CallOptions() {
        @Override
        public Duration statedMaxWait() {
            return Duration.ZERO;
        }
    };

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
        Stream<MatchedRule> own = rulebook.configured().values().stream()
                .filter(Rule::guardsLogin)
                .flatMap(rule -> Stream.ofNullable(match(rule, caller.target(), false)));
        return new ProtocolOrigin(
                caller, account, Stream.concat(inherited.stream(), own).toList());
    }

    /** Gives null if no rule asks anything. A probe skips the rules that reach it only by matching everything. */
    public @Nullable Entry enter(ProtocolOrigin origin, boolean isProbe) {
        ProtocolCaller caller = origin.caller();
        CallOptions options = Route.STOMP.equals(caller.target().protocol()) ? NO_WAITING : CallOptions.OF_THE_RULE;
        List<Claim> made = new ArrayList<>(1);
        for (Rule rule : rulebook.configured().values()) {
            // The login guard applies a login rule. Only an anonymous call to a handler that it names is itself a try.
            MatchedRule matched =
                    rule.guardsLogin() && (rule.loginName() != null || caller.valueOf(KeySource.USER) != null)
                            ? null
                            : match(rule, caller.target(), isProbe || rule.guardsLogin());
            if (matched != null) {
                Optional.ofNullable(claims.of(rulebook.lastInForce(rule.name()), matched.viewOf(caller, null), options))
                        .ifPresent(made::add);
            }
        }
        return made.isEmpty() ? null : origin.account().enter(FilterStage.AFTER_SECURITY, made);
    }
}
