package dev.ratelimit.internal.http;

import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.rulebook.Terms;
import dev.ratelimit.internal.store.Claim;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.util.function.SingletonSupplier;

/** Applies the rules that have a {@code match} to HTTP requests. */
public final class RouteRules {
    /** A caller whose path variables are first those of the rule's own pattern. */
    private record Matched(CallerContext caller, RouteIndex.Match match) implements CallerContext {
        @Override
        public @Nullable String valueOf(KeySource source) {
            String own = source.type() == KeySource.Type.PATH ? match.variable(source.name()) : null;
            return own != null ? own : caller.valueOf(source);
        }

        @Override
        public @Nullable String address() {
            return caller.address();
        }

        @Override
        public @Nullable String method() {
            return caller.method();
        }

        @Override
        public Set<String> authorities() {
            return caller.authorities();
        }

        @Override
        public List<List<String>> paths() {
            return caller.paths();
        }
    }

    private final Rulebook rulebook;
    private final Claims claims;
    private final Supplier<HostRouting> routing;
    private volatile @Nullable RouteIndex index;

    /** The routing is looked up at the first request, when the application has all its handlers. */
    public RouteRules(Rulebook rulebook, Claims claims, Supplier<HostRouting> routing) {
        this.routing = SingletonSupplier.of(routing);
        this.rulebook = rulebook;
        this.claims = claims;
    }

    public RouteIndex index() {
        Map<String, Rule> rules = rulebook.configured();
        RouteIndex current = index;
        if (current == null || !current.isOf(rules)) {
            current = new RouteIndex(
                    rules, routing.get().ignoresCase(), routing.get().probes());
            index = current;
        }
        return current;
    }

    /** Whether a key may be read from a request's parameters. */
    public boolean readsParameters() {
        return rulebook.keySources().stream().anyMatch(source -> source.type() == KeySource.Type.PARAM);
    }

    /** What must be fetched before the claims of these matches can be made without waiting. */
    public Collection<KeySource> sourcesOf(Collection<RouteIndex.Match> matches) {
        List<KeySource> all = new ArrayList<>();
        for (RouteIndex.Match match : matches) {
            if (!match.target().readsOnlyTheHead() || mayBlock()) {
                List<KeySource> own = new ArrayList<>(2);
                claims.addSources(match.rule(), true, own);
                own.removeIf(source -> source.type() == KeySource.Type.PATH && match.variable(source.name()) != null);
                all.addAll(own);
            }
        }
        return all;
    }

    public boolean mayBlock() {
        return claims.mayBlock();
    }

    /** What the matching rules ask of the caller. */
    public List<Claim> claims(List<RouteIndex.Match> matches, CallerContext caller) {
        List<Claim> owed = new ArrayList<>(matches.size());
        for (RouteIndex.Match match : matches) {
            CallerContext context = match.target().readsOnlyTheHead() ? caller : new Matched(caller, match);
            Claim claim = claims.of(rulebook.lastInForce(match.rule().name()), context, Terms.OF_THE_RULE);
            if (claim != null) {
                owed.add(claim);
            }
        }
        return owed;
    }
}
