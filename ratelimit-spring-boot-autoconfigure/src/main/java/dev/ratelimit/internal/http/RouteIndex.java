package dev.ratelimit.internal.http;

import dev.ratelimit.internal.origin.MatchedRule;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.http.server.PathContainer;
import org.springframework.web.util.pattern.PathPattern;
import org.springframework.web.util.pattern.PathPatternParser;

/**
 * Finds the rules that match a request. It is built from one set of rules, and a reload brings a new index.
 *
 * <p>Patterns are filed in a tree by their segments, so a request tries only the few that lie along its path, however
 * many rules there are. The tree only narrows the search, and Spring's {@link PathPattern} decides each match.
 */
public final class RouteIndex {

    private static final Pattern EVERYTHING = Pattern.compile("/\\*\\*|/\\{\\*[^/]*}");
    private static final Pattern LITERAL = Pattern.compile("[^*?{}]+");

    private static final Pattern ANY_SEGMENT = Pattern.compile("\\*|\\{[\\w-]+}");
    private static final int RECENT_PATHS = 256;
    private static final int MAX_RECENT_CHARS = 256;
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

    /**
     * One pattern of a rule, with what a request would otherwise have to work out.
     *
     * @param position its place among the patterns of all rules, in which those of one rule stand together
     */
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
        private @Nullable Node anySegment;
    }

    private final Map<String, Rule> source;
    private final Node root = new Node();
    private final Map<String, List<Compiled>> exceptions = new HashMap<>();
    private final boolean ignoresCase;
    private final List<Compiled> probes;
    private final List<Compiled> ownEndpoints;
    private final boolean anySkipsProbes;
    // The rules without any change, if they differ.
    private final @Nullable RouteIndex unchanged;
    // Spares a busy path its parsing and matching. Races are harmless: an entry is immutable, and is checked before
    // use.
    private final @Nullable Routing[] recent = new Routing[RECENT_PATHS];

    public RouteIndex(Map<String, Rule> rules, HostRouting routing) {
        this(rules, rules, routing);
    }

    /** The limiter's own endpoints meet only the {@code unchanged} rules, so that an operator can always take a change back. */
    RouteIndex(Map<String, Rule> rules, Map<String, Rule> unchanged, HostRouting routing) {
        this.source = rules;
        this.unchanged = unchanged.equals(rules) ? null : new RouteIndex(unchanged, routing);
        this.ignoresCase = routing.ignoresCase();
        PathPatternParser parser = new PathPatternParser();
        parser.setCaseSensitive(!ignoresCase);
        Function<Route, Compiled> compiler = route -> new Compiled(route, parser.parse(route.pattern()));
        this.probes = Stream.concat(routing.probes().stream(), routing.ownEndpoints().stream())
                .map(compiler)
                .toList();
        this.ownEndpoints = routing.ownEndpoints().stream().map(compiler).toList();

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
            // Of a rule's patterns that match, the one that begins with the fewest literal segments gives the
            // variables.
            for (Route route : rule.httpMatch().stream()
                    .sorted(Comparator.comparingLong(RouteIndex::leadingLiterals))
                    .toList()) {

                // Guessing passwords at a probe's path must still count.
                boolean skipsProbes = EVERYTHING.matcher(route.pattern()).matches()
                        && !rule.count().isOfFailures();
                anySkips |= skipsProbes;
                nodeOf(route)
                        .targets
                        .add(new Target(
                                position++,
                                rule,
                                rule.runsAfterSecurity(),
                                rule.readsOnlyTheHead(),
                                compiler.apply(route),
                                except,
                                skipsProbes));
            }
        }
        this.anySkipsProbes = anySkips;
    }

    private static long leadingLiterals(Route route) {
        return route.segments().stream().takeWhile(LITERAL.asMatchPredicate()).count();
    }

    /** The node of the pattern's last literal segment that comes after a known number of segments. */
    private Node nodeOf(Route route) {
        Node node = root;
        Node lastLiteral = root;
        for (String segment : route.segments()) {
            if (LITERAL.matcher(segment).matches()) {
                node = node.children.computeIfAbsent(fold(segment), key -> new Node());
                lastLiteral = node;
            } else if (ANY_SEGMENT.matcher(segment).matches()) {
                node.anySegment = Objects.requireNonNullElseGet(node.anySegment, Node::new);
                node = node.anySegment;
            } else {
                break;
            }
        }
        return lastLiteral;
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

    /** The rules that a request matches as it arrives. */
    public Routing routingOf(HttpPath path) {
        int place = (path.uri().hashCode() + path.method().length()) & (RECENT_PATHS - 1);
        Routing known = recent[place];
        if (known != null && known.path().equals(path)) {
            return known;
        }
        Routing routing = Routing.of(this, path);
        if (path.uri().length() <= MAX_RECENT_CHARS) {
            recent[place] = routing;
        }
        return routing;
    }

    /**
     * The rules that apply, once each and in the order of configuration.
     *
     * @param spellings as {@link HttpPath#spellings} gives them
     */
    public List<Match> matches(String method, List<List<PathContainer>> spellings, boolean mayBeProbe) {
        if (unchanged != null && mayBeProbe && allMatch(ownEndpoints, method, spellings)) {
            return unchanged.matches(method, spellings, true);
        }
        List<Match> found = new ArrayList<>(1);
        for (List<PathContainer> forms : spellings) {
            for (PathContainer path : forms) {
                visit(root, path.elements(), 0, target -> {
                    if (target.match().matches(method, path) && !isSkipped(target, method, forms, mayBeProbe)) {
                        addInOrder(found, new Match(target, path));
                    }
                });
            }
        }
        if (mayBeProbe && !found.isEmpty() && allMatch(ownEndpoints, method, spellings)) {
            found.replaceAll(match -> new Match(match.target(), match.path(), true));
        }
        return found;
    }

    /** Visits the targets of this node, and of those below it that the path's elements lead to from {@code from} on. */
    private void visit(@Nullable Node node, List<PathContainer.Element> elements, int from, Consumer<Target> visitor) {
        if (node == null) {
            return;
        }
        node.targets.forEach(visitor);
        for (int i = from; i < elements.size(); i++) {
            if (elements.get(i) instanceof PathContainer.PathSegment segment) {
                visit(node.children.get(fold(segment.valueToMatch())), elements, i + 1, visitor);
                visit(node.anySegment, elements, i + 1, visitor);
                return;
            }
        }
    }

    /** A rule keeps its match of the earliest form of the path, and among those the one of its earliest pattern. */
    @SuppressWarnings("ReferenceEquality") // Two forms of a path may be equal.
    private static void addInOrder(List<Match> found, Match match) {
        int at = found.size();
        while (at > 0 && found.get(at - 1).target().position() > match.target().position()) {
            at--;
        }
        if (at < found.size() && found.get(at).rule() == match.rule()) {
            if (found.get(at).path() == match.path()) {
                found.set(at, match);
            }
        } else if (at == 0 || found.get(at - 1).rule() != match.rule()) {
            found.add(at, match);
        }
    }

    private boolean isSkipped(Target target, String method, List<PathContainer> forms, boolean mayBeProbe) {
        return (!target.except().isEmpty() && anyMatches(target.except(), method, forms))
                || (mayBeProbe && target.skipsProbes() && anyMatches(probes, method, forms));
    }

    /** Whether a catch-all rule may have skipped the request as a probe. */
    boolean isProbe(String method, List<List<PathContainer>> spellings) {
        return (anySkipsProbes || unchanged != null)
                && spellings.stream().anyMatch(forms -> anyMatches(probes, method, forms));
    }

    boolean isHealthCheck(String method, List<List<PathContainer>> spellings) {
        return spellings.stream()
                .allMatch(forms -> anyMatches(probes, method, forms) && !anyMatches(ownEndpoints, method, forms));
    }

    public boolean excepts(Rule rule, String method, List<List<PathContainer>> spellings) {
        return allMatch(exceptions.getOrDefault(rule.name(), List.of()), method, spellings);
    }

    private static boolean allMatch(List<Compiled> routes, String method, List<List<PathContainer>> spellings) {
        for (List<PathContainer> forms : spellings) {
            if (!anyMatches(routes, method, forms)) {
                return false;
            }
        }
        return true;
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
