package dev.ratelimit.internal.protocol;

import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.account.Stage;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.rulebook.Terms;
import dev.ratelimit.internal.store.Claim;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.springframework.util.AntPathMatcher;
import org.springframework.util.PathMatcher;

/** Applies the rules whose {@code match} names a protocol. Its patterns are Ant's, since an application may have no web stack. */
public final class ProtocolRules {

    private static final PathMatcher PATTERNS = new AntPathMatcher();
    // A session's messages come one at a time, so all its others would queue behind one that waits.
    private static final Terms NO_WAITING = new Terms(null, null, null, Duration.ZERO);

    private record Target(Rule rule, Route route) {}

    private final Rulebook rulebook;
    private final Claims claims;
    private volatile List<Target> targets = List.of();

    public ProtocolRules(Rulebook rulebook, Claims claims) {
        this.rulebook = rulebook;
        this.claims = claims;
        rulebook.watchRules(rules -> targets = rules.values().stream()
                .flatMap(rule ->
                        rule.match().stream().filter(Route::isBeyondHttp).map(route -> new Target(rule, route)))
                .toList());
    }

    private static boolean matches(Route route, ProtocolCaller caller) {
        return caller.protocol().equals(route.method()) && PATTERNS.match(route.pattern(), caller.target());
    }

    /** Gives null if no rule asks anything. A probe skips the rules that reach it only by matching everything. */
    public @Nullable Entry enter(ProtocolOrigin origin, boolean isProbe) {
        ProtocolCaller caller = origin.caller();
        List<Claim> owed = new ArrayList<>(1);
        Terms terms = Route.STOMP.equals(caller.protocol()) ? NO_WAITING : Terms.OF_THE_RULE;
        Rule last = null;
        for (Target target : targets) {
            Route route = target.route();
            if (!target.rule().equals(last)
                    && matches(route, caller)
                    && !(isProbe && route.pattern().matches("[/*]+"))
                    && target.rule().except().stream().noneMatch(left -> matches(left, caller))) {
                last = target.rule();
                ProtocolCaller matched = route.pattern().contains("{")
                        ? caller.with(PATTERNS.extractUriTemplateVariables(route.pattern(), caller.target()))
                        : caller;
                Optional.ofNullable(claims.of(rulebook.lastInForce(last.name()), matched, terms))
                        .ifPresent(owed::add);
            }
        }
        return owed.isEmpty() ? null : origin.account().enter(Stage.AFTER_SECURITY, owed);
    }
}
