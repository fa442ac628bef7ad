package dev.ratelimit.internal.http;

import dev.ratelimit.internal.rule.Count;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.http.server.PathContainer;
import org.springframework.util.StringUtils;
import org.springframework.web.util.pattern.PathPattern;
import org.springframework.web.util.pattern.PathPatternParser;

/** Finds the rules that match a request. Patterns are filed by their leading segments, so few are tried. */
public final class RouteIndex {

    private static final Pattern EVERYTHING = Pattern.compile("/\\*\\*|/\\{\\*[^/]*}");
    private static final Pattern LITERAL = Pattern.compile("[^*?{}]+");

    /** A rule that applies, and the variables of the pattern that matched. */
    public record Match(Rule rule, PathPattern pattern, PathContainer path) {
        @Nullable
        String variable(String name) {
            PathPattern.PathMatchInfo info = pattern.matchAndExtract(path);
            return info == null ? null : info.getUriVariables().get(name);
        }
    }

    private record Compiled(Route route, PathPattern pattern) {
        boolean matches(String method, PathContainer path) {
            return route.covers(method) && pattern.matches(path);
        }
    }

    private record Entry(int order, Rule rule, Compiled match, List<Compiled> except, boolean skipsProbes) {}

    private static final class Node {
        private final Map<String, Node> children = new HashMap<>();
        private final List<Entry> entries = new ArrayList<>();
    }

    private final Map<String, Rule> source;
    private final Node root = new Node();
    private final Map<String, List<Compiled>> exceptions = new HashMap<>();
    private final boolean ignoresCase;
    private final List<Compiled> probes;
    private final boolean anySkipsProbes;

    /** {@code probes} are the routes of health checks and of the limiter's own endpoint. */
    public RouteIndex(Map<String, Rule> rules, boolean ignoresCase, List<Route> probes) {
        this.source = rules;
        this.ignoresCase = ignoresCase;
        PathPatternParser parser = new PathPatternParser();
        parser.setCaseSensitive(!ignoresCase);
        Function<Route, Compiled> compiler = route -> new Compiled(route, parser.parse(route.pattern()));
        this.probes = probes.stream().map(compiler).toList();
        boolean anySkips = false;
        int order = 0;
        for (Rule rule : rules.values()) {
            List<Compiled> except = rule.except().stream().map(compiler).toList();
            if (!except.isEmpty()) {
                exceptions.put(rule.name(), except);
            }
            for (Route route : rule.match()) {
                Node node = root;
                for (String segment : StringUtils.tokenizeToStringArray(route.pattern(), "/")) {
                    if (!LITERAL.matcher(segment).matches()) {
                        break;
                    }
                    node = node.children.computeIfAbsent(fold(segment), key -> new Node());
                }
                // Guessing passwords at a probe's path must still count.
                boolean skipsProbes = EVERYTHING.matcher(route.pattern()).matches() && rule.count() != Count.FAILURES;
                anySkips |= skipsProbes;
                node.entries.add(new Entry(order, rule, compiler.apply(route), except, skipsProbes));
            }
            order++;
        }
        this.anySkipsProbes = anySkips;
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
    public Collection<Match> matches(String method, List<List<PathContainer>> spellings, boolean mayBeProbe) {
        Map<Integer, Match> found = new TreeMap<>();
        for (List<PathContainer> forms : spellings) {
            for (PathContainer path : forms) {
                Node node = root;
                Iterator<PathContainer.Element> elements = path.elements().iterator();
                while (node != null) {
                    for (Entry entry : node.entries) {
                        if (entry.match().matches(method, path)
                                && !anyMatches(entry.except(), method, forms)
                                && !(mayBeProbe && entry.skipsProbes() && anyMatches(probes, method, forms))) {
                            found.putIfAbsent(
                                    entry.order(),
                                    new Match(entry.rule(), entry.match().pattern(), path));
                        }
                    }
                    node = child(node, elements);
                }
            }
        }
        return found.values();
    }

    private @Nullable Node child(Node node, Iterator<PathContainer.Element> elements) {
        while (elements.hasNext()) {
            if (elements.next() instanceof PathContainer.PathSegment segment) {
                return node.children.get(fold(segment.valueToMatch()));
            }
        }
        return null;
    }

    /** Whether a rule may have let the request off as a probe. */
    public boolean isProbe(String method, List<List<PathContainer>> spellings) {
        for (List<PathContainer> forms : spellings) {
            if (anySkipsProbes && anyMatches(probes, method, forms)) {
                return true;
            }
        }
        return false;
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
