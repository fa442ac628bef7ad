package dev.ratelimit.internal.http;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.account.FilterStage;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Mode;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.rulebook.CallOptions;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.Claim;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.CollectionUtils;
import org.springframework.util.function.SingletonSupplier;

/**
 * Turns an HTTP request into the claims of the rules that match it. Both web stacks use this class.
 *
 * <p>A filter first looks the request's path up in the {@link #index}, and keeps the result in its {@link HttpOrigin}.
 * At each stage it then asks which matches are {@link #due}, and has them made into {@link #claims}. A reactive filter
 * fetches the {@link #sourcesOf sources} of those matches in between, because making a claim reads them at once.
 *
 * <p>This class keeps no state of a request and never waits for a store. {@link #sourcesOf} must name every value that
 * {@link #claims} reads, or WebFlux would have to wait for it on an event loop. A reload may remove a rule between the
 * match and the claim, so rules are looked up as they were last in force.
 */
public final class RouteRules {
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
            current = new RouteIndex(rules, rulebook.source().rules(), routing.get());
            index = current;
        }
        return current;
    }

    /** Whether a key may be read from a request's parameters. */
    public boolean readsParameters() {
        return rulebook.keySources().stream()
                .anyMatch(
                        source -> source.type() == KeySource.Type.PARAM || source.type() == KeySource.Type.LOGIN_NAME);
    }

    public boolean readsLoginNames() {
        for (KeySource source : rulebook.keySources()) {
            if (source.type() == KeySource.Type.LOGIN_NAME) {
                return true;
            }
        }
        return false;
    }

    /** What must be fetched before the claims of these matches can be made without waiting. */
    public Collection<KeySource> sourcesOf(Collection<RouteIndex.Match> matches) {
        List<KeySource> all = new ArrayList<>();
        for (RouteIndex.Match match : matches) {
            if (!match.target().readsOnlyTheHead()
                    || claims.mayBlock(match.rule())
                    || !claims.accessList().isEmpty()) {
                List<KeySource> own = new ArrayList<>(2);
                claims.addSources(match.rule(), !match.isForBlocks(), match.knowsTheLogin(), own);
                own.removeIf(source -> source.type() == KeySource.Type.PATH && match.variable(source.name()) != null);
                all.addAll(own);
            }
        }
        return all;
    }

    public Warnings warnings() {
        return rulebook.warnings();
    }

    public boolean mayBlock(List<RouteIndex.Match> matches) {
        for (int i = 0; i < matches.size(); i++) {
            if (claims.mayBlock(matches.get(i).rule())) {
                return true;
            }
        }
        return false;
    }

    /**
     * The matches that the given filter applies. If an operator has blocked a login and no rule would run after Spring
     * Security, one earlier match is repeated there, only to check the access list.
     */
    public List<RouteIndex.Match> due(HttpOrigin origin, FilterStage stage) {
        List<RouteIndex.Match> due = origin.due(stage);
        if (stage != FilterStage.AFTER_SECURITY
                || !claims.accessList().blocksAfterSecurity()
                || due.stream().anyMatch(this::looksForBlocks)) {
            return due;
        }
        return Stream.concat(
                        due.stream(),
                        origin.due(FilterStage.BEFORE_SECURITY).stream()
                                .filter(this::looksForBlocks)
                                .limit(1)
                                .map(RouteIndex.Match::forBlocks))
                .toList();
    }

    private boolean looksForBlocks(RouteIndex.Match match) {
        return !match.isAtOwnEndpoint()
                && rulebook.lastInForce(match.rule().name()).mode() != Mode.DISABLED;
    }

    /** What the matching rules ask of the caller. */
    public List<Claim> claims(List<RouteIndex.Match> matches, Origin origin) {
        List<Claim> made = new ArrayList<>(matches.size());
        CallerContext caller = origin.caller();
        for (RouteIndex.Match match : matches) {
            if (match.target().readsOnlyTheHead() && !match.isAtOwnEndpoint()) {
                add(match, caller, made);
            } else if (match.isForBlocks()) {
                addBlock(match, caller, made);
            } else if (match.rule().loginSource() != null
                    && origin instanceof HttpOrigin request
                    && caller instanceof HttpCaller http) {
                addForLogin(match, request, http, made);
            } else {
                add(match, match.matched().viewOf(caller, null), made);
            }
        }
        return made;
    }

    private void add(RouteIndex.Match match, CallerContext caller, List<Claim> made) {
        Claim claim = claims.of(
                rulebook.lastInForce(match.rule().name()), caller, CallOptions.OF_THE_RULE, match.knowsTheLogin());
        if (claim != null) {
            made.add(claim);
        }
    }

    /**
     * Checks only the access list, for a request that the rule doesn't count. Health checks are left out, so that
     * blocking an address range doesn't fail the probes that come from it.
     */
    private void addBlock(RouteIndex.Match match, CallerContext caller, List<Claim> made) {
        Claim block = claims.ofBlock(rulebook.lastInForce(match.rule().name()), caller, match.knowsTheLogin());
        if (block != null
                && !match.isAtOwnEndpoint()
                && !(caller instanceof HttpCaller http && index().isHealthCheck(http.method(), http.spellings()))) {
            made.add(block);
        }
    }

    /** A request that gives several names is counted under each, or a made-up one would hide the one that is guessed at. */
    private void addForLogin(RouteIndex.Match match, HttpOrigin origin, HttpCaller caller, List<Claim> made) {
        KeySource source = requireNonNull(match.rule().loginSource());
        if (match.rule().countsRejections() && !origin.attempt(warnings()).presents(match, caller, source)) {
            addBlock(match, caller, made);
            return;
        }
        List<String> names = match.rule().loginName() == null ? List.of() : caller.loginNames(source);
        List<Claim> own = new ArrayList<>(2);
        add(match, match.matched().viewOf(caller, CollectionUtils.firstElement(names)), own);
        names.stream().skip(1).forEach(name -> add(match, match.matched().viewOf(caller, name), own));
        for (Claim claim : own) {
            if (made.stream().noneMatch(claim::sharesBucketsWith)) {
                made.add(claim);
            }
        }
    }
}
