package dev.ratelimit.internal.http;

import dev.ratelimit.internal.account.Stage;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.http.server.PathContainer;

/** The rules that one request has matched, from the filter on to each handler that it is dispatched to. */
public final class Routing {
    private final RouteIndex index;
    private final String method;
    private final String uri;
    private final List<List<PathContainer>> spellings;
    private final boolean isPreflight;
    private final List<RouteIndex.Match> matches;

    /** {@code spellings} are the ways to read the path, as {@link RouteIndex#matches} takes them. */
    public Routing(
            RouteIndex index, String method, String uri, List<List<PathContainer>> spellings, boolean isPreflight) {
        this.index = index;
        this.method = method;
        this.uri = uri;
        this.spellings = spellings;
        this.isPreflight = isPreflight;
        this.matches = index.matches(method, spellings, true);
    }

    boolean isPreflight() {
        return isPreflight;
    }

    /** Those that one of the two filters applies. */
    List<RouteIndex.Match> due(Stage stage) {
        if (matches.size() < 2) {
            return !matches.isEmpty() && matches.get(0).target().stage() == stage ? matches : List.of();
        }
        List<RouteIndex.Match> due = new ArrayList<>(matches);
        due.removeIf(match -> match.target().stage() != stage);
        return due;
    }

    /**
     * The rules that name the request's handler though the filter didn't match them: the application routes more
     * leniently than a pattern reads, or changed the path or the method on the way.
     */
    public List<RouteIndex.Match> missedAt(
            @Nullable String pattern,
            String methodNow,
            String uriNow,
            Supplier<List<List<PathContainer>>> spellingsNow,
            boolean forwarded) {
        boolean unchanged = uriNow.equals(uri) && methodNow.equals(method);
        boolean isPlain = unchanged && !index.isProbe(method, spellings);
        if (isPlain
                && (pattern == null
                        || (spellings.get(0).size() == 1
                                && pattern.equals(spellings.get(0).get(0).value())))) {
            return List.of();
        }
        List<List<PathContainer>> now = unchanged ? spellings : spellingsNow.get();
        List<PathContainer> forms = now.get(0);
        PathContainer inServlet = forms.get(forms.size() - 1);
        PathContainer spelled = pattern == null || pattern.equals(inServlet.value())
                ? inServlet
                : HandlerPaths.spell(pattern, inServlet);
        if (isPlain && spelled.value().equals(inServlet.value())) {
            return List.of();
        }
        List<List<PathContainer>> all = new ArrayList<>(now);
        all.add(
                forms.size() == 1
                        ? List.of(spelled)
                        : List.of(
                                PathContainer.parsePath(forms.get(0)
                                                .subPath(
                                                        0,
                                                        forms.get(0).elements().size()
                                                                - inServlet
                                                                        .elements()
                                                                        .size())
                                                .value()
                                        + spelled.value()),
                                spelled));

        // The actuator's handlers don't come by here, so this is no probe.
        List<RouteIndex.Match> missed = index.matches(methodNow, all, false).stream()
                .filter(match -> matches.stream()
                        .noneMatch(
                                known -> known.rule().name().equals(match.rule().name())))
                .filter(match -> !(forwarded && index.excepts(match.rule(), method, spellings)))
                .toList();
        matches.addAll(missed);
        return missed;
    }
}
