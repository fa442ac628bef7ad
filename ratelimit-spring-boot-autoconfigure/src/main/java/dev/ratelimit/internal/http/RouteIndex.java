package dev.ratelimit.internal.http;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.http.server.PathContainer;
import org.springframework.util.StringUtils;
import org.springframework.web.util.pattern.PathPattern;
import org.springframework.web.util.pattern.PathPatternParser;

/** Finds the rules that match a request. Patterns are filed by their leading segments, so few are tried. */
public final class RouteIndex {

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

    private record Entry(int order, Rule rule, Compiled match, List<Compiled> except) {}

    private static final class Node {
        private final Map<String, Node> children = new HashMap<>();
        private final List<Entry> entries = new ArrayList<>();
    }

    private final Map<String, Rule> source;
    private final Node root = new Node();

    public RouteIndex(Map<String, Rule> rules) {
        this.source = rules;
        int order = 0;
        for (Rule rule : rules.values()) {
            List<Compiled> except = rule.except().stream()
                    .map(route -> new Compiled(route, compile(route)))
                    .toList();
            for (Route route : rule.match()) {
                Node node = root;
                for (String segment : StringUtils.tokenizeToStringArray(route.pattern(), "/")) {
                    if (!LITERAL.matcher(segment).matches()) {
                        break;
                    }
                    node = node.children.computeIfAbsent(segment, key -> new Node());
                }
                node.entries.add(new Entry(order, rule, new Compiled(route, compile(route)), except));
            }
            order++;
        }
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
    public Collection<Match> matches(String method, List<List<PathContainer>> spellings) {
        Map<Integer, Match> found = new TreeMap<>();
        for (List<PathContainer> forms : spellings) {
            for (PathContainer path : forms) {
                Node node = root;
                Iterator<PathContainer.Element> elements = path.elements().iterator();
                while (node != null) {
                    for (Entry entry : node.entries) {
                        if (entry.match().matches(method, path) && !isExcepted(entry, method, forms)) {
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

    private static @Nullable Node child(Node node, Iterator<PathContainer.Element> elements) {
        while (elements.hasNext()) {
            if (elements.next() instanceof PathContainer.PathSegment segment) {
                return node.children.get(segment.valueToMatch());
            }
        }
        return null;
    }

    private static boolean isExcepted(Entry entry, String method, List<PathContainer> forms) {
        for (Compiled except : entry.except()) {
            if (forms.stream().anyMatch(path -> except.matches(method, path))) {
                return true;
            }
        }
        return false;
    }
}
