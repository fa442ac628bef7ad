package dev.ratelimit.internal.http;

import dev.ratelimit.internal.origin.MatchedRule;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.http.server.PathContainer;
import org.springframework.web.util.pattern.PathPattern;
import org.springframework.web.util.pattern.PathPatternParser;

/** Finds the rules that match a request. Patterns are filed by their leading segments, so few are tried. */
public final class RouteIndex {

    private static final Pattern EVERYTHING = Pattern.compile("/\\*\\*|/\\{\\*[^/]*}");
    private static final Pattern LITERAL = Pattern.compile("[^*?{}]+");

    private static final int ON_A_ROUTE = -1;
    private static final int FOR_BLOCKS = -2;
    private static final Compiled ANY_PATH = new Compiled(new Route(null, "/**"), compile(new Route(null, "/**")));

    /** A rule that applies, and the variables of the pattern that matched. */
    public record Match(Target target, PathContainer path, boolean isAtOwnEndpoint) {

        Match(Target target, PathContainer path) {
            this(target, path, false);
        }
        /** For the rule that a gateway's route names. */
        public static List<Match> ofRoute(Rule rule) {
            Target target = new Target(ON_A_ROUTE, rule, false, false, ANY_PATH, List.of(), false);
            return List.of(new Match(target, PathContainer.parsePath("")));
        }

        MatchedRule matched() {
            return new MatchedRule(rule(), this::variable, isAtOwnEndpoint);
        }

        /** A copy of this match that checks only the access list, for use once the request's login is known. */
        Match forBlocks() {
            return new Match(new Target(FOR_BLOCKS, rule(), true, false, target.match(), List.of(), false), path);
        }

        boolean isForBlocks() {
            return target.position() == FOR_BLOCKS;
        }

        boolean knowsTheLogin() {
            return target.runsAfterSecurity() || target.position() == ON_A_ROUTE;
        }

        public Rule rule() {
            return target.rule();
        }

        /**
         * Whether the pattern is meant for one handler or one route of a gateway, and not for everything under a path.
         */
        boolean namesOneRoute() {
            return target.position() == ON_A_ROUTE
                    || !target.match().route().pattern().contains("*");
        }

        @Nullable
        String variable(String name) {
            PathPattern.PathMatchInfo info = target.match().pattern().matchAndExtract(path);
            return info == null ? null : info.getUriVariables().get(name);
        }
    }

    record Compiled(Route route, PathPattern pattern) {
        boolean matches(String method, PathContainer path) {
            return route.covers(method) && pattern.matches(path);
        }
    }

    /** One pattern of a rule, with what a request would otherwise have to work out. */
    record Target(
            int position,
            Rule rule,
            boolean runsAfterSecurity,
            boolean readsOnlyTheHead,
            Compiled match,
            List<Compiled> except,
            boolean skipsProbes) {}

    private static final class Node {
        private final Map<String, Node> children = new HashMap<>();
        private final List<Target> targets = new ArrayList<>();
        private boolean leadsToOwnEndpoint;
    }

    private final Map<String, Rule> source;
    private final Node root = new Node();
    private final Map<String, List<Compiled>> exceptions = new HashMap<>();
    private final boolean ignoresCase;
    private final List<Compiled> probes;
    private final List<Compiled> ownEndpoints;
    private final boolean anySkipsProbes;

    public RouteIndex(Map<String, Rule> rules, HostRouting routing) {
        this.source = rules;
        this.ignoresCase = routing.ignoresCase();
        PathPatternParser parser = new PathPatternParser();
        parser.setCaseSensitive(!ignoresCase);
        Function<Route, Compiled> compiler = route -> new Compiled(route, parser.parse(route.pattern()));
        this.probes = Stream.concat(routing.probes().stream(), routing.ownEndpoints().stream())
                .map(compiler)
                .toList();
        this.ownEndpoints = routing.ownEndpoints().stream().map(compiler).toList();
        routing.ownEndpoints().forEach(route -> nodeOf(route).leadsToOwnEndpoint = true);
        boolean anySkips = false;
        int position = 0;
        for (Rule rule : rules.values()) {
            List<Compiled> except = rule.except().stream()
                    .filter(route -> !route.isBeyondHttp())
                    .map(compiler)
                    .toList();
            if (!except.isEmpty()) {
                exceptions.put(rule.name(), except);
            }
            for (Route route : rule.httpMatch()) {

                // Guessing passwords at a probe's path must still count.
                boolean skipsProbes = EVERYTHING.matcher(route.pattern()).matches()
                        && !rule.count().isOfFailures();
                anySkips |= skipsProbes;
                nodeOf(route)
                        .targets
                        .add(new Target(
                                position,
                                rule,
                                rule.runsAfterSecurity(),
                                rule.readsOnlyTheHead(),
                                compiler.apply(route),
                                except,
                                skipsProbes));
            }
            position++;
        }
        this.anySkipsProbes = anySkips;
    }

    private Node nodeOf(Route route) {
        Node node = root;
        for (String segment : route.segments()) {
            if (!LITERAL.matcher(segment).matches()) {
                break;
            }
            node = node.children.computeIfAbsent(fold(segment), key -> new Node());
        }
        return node;
    }

    private String fold(String segment) {
        return ignoresCase ? segment.toLowerCase(Locale.ROOT) : segment;
    }

    public static PathPattern compile(Route route) {
        try {
            return PathPatternParser.defaultInstance.parse(route.pattern());
        } catch (IllegalArgumentException e) {
            throw new InvalidSettingException(
                    Text.quote(route.pattern()) + " is not a path pattern: " + e.getMessage() + ".",
                    "Write a Spring PathPattern, such as /orders/{id} or /api/**.");
        }
    }

    @SuppressWarnings("ReferenceEquality") // A reload replaces the map.
    boolean isOf(Map<String, Rule> rules) {
        return source == rules;
    }

    /**
     * The rules that apply, in the order of configuration.
     *
     * @param spellings each way to read the request's path, as its forms with and without the servlet's prefix
     */
    public List<Match> matches(String method, List<List<PathContainer>> spellings, boolean mayBeProbe) {
        List<Match> found = new ArrayList<>(0);
        boolean mayBeOwn = false;
        for (List<PathContainer> forms : spellings) {
            for (PathContainer path : forms) {
                Iterator<PathContainer.Element> elements = path.elements().iterator();
                for (Node node = root; node != null; node = node.children.isEmpty() ? null : child(node, elements)) {
                    mayBeOwn |= node.leadsToOwnEndpoint;
                    for (Target target : node.targets) {
                        if (target.match().matches(method, path) && !isSkipped(target, method, forms, mayBeProbe)) {
                            found.add(new Match(target, path));
                        }
                    }
                }
            }
        }
        if (mayBeProbe && mayBeOwn && spellings.stream().allMatch(forms -> anyMatches(ownEndpoints, method, forms))) {
            found.replaceAll(match -> new Match(match.target(), match.path(), true));
        }
        return found.size() < 2 ? found : onceEach(found);
    }

    private boolean isSkipped(Target target, String method, List<PathContainer> forms, boolean mayBeProbe) {
        return (!target.except().isEmpty() && anyMatches(target.except(), method, forms))
                || (mayBeProbe && target.skipsProbes() && anyMatches(probes, method, forms));
    }

    private static List<Match> onceEach(List<Match> found) {
        Map<Integer, Match> byPosition = new TreeMap<>();
        found.forEach(match -> byPosition.putIfAbsent(match.target().position(), match));
        return new ArrayList<>(byPosition.values());
    }

    private @Nullable Node child(Node node, Iterator<PathContainer.Element> elements) {
        while (elements.hasNext()) {
            if (elements.next() instanceof PathContainer.PathSegment segment) {
                return node.children.get(fold(segment.valueToMatch()));
            }
        }
        return null;
    }

    /** Whether a catch-all rule may have skipped the request as a probe. */
    public boolean isProbe(String method, List<List<PathContainer>> spellings) {
        return anySkipsProbes && spellings.stream().anyMatch(forms -> anyMatches(probes, method, forms));
    }

    boolean isHealthCheck(String method, List<List<PathContainer>> spellings) {
        return spellings.stream()
                .allMatch(forms -> anyMatches(probes, method, forms) && !anyMatches(ownEndpoints, method, forms));
    }

    public boolean excepts(Rule rule, String method, List<List<PathContainer>> spellings) {
        return spellings.stream()
                .allMatch(forms -> anyMatches(exceptions.getOrDefault(rule.name(), List.of()), method, forms));
    }

    private static boolean anyMatches(List<Compiled> routes, String method, List<PathContainer> forms) {
        for (Compiled route : routes) {
            for (PathContainer path : forms) {
                if (route.matches(method, path)) {
                    return true;
                }
            }
        }
        return false;
    }
}
