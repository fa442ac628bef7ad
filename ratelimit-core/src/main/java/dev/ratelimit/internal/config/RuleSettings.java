package dev.ratelimit.internal.config;

import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Count;
import dev.ratelimit.internal.rule.FailurePolicy;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.util.StringUtils;

/**
 * One rule's settings as they were typed, with the ways to read them. Every complaint names the property.
 *
 * @param typed by the names of the YAML, such as {@code max-wait} and {@code plans.pro}
 * @param defaults stand in for what is not typed
 */
public record RuleSettings(
        String rule, Map<String, List<String>> typed, Map<String, String> defaults, Application application) {

    /** What reading a rule needs to know of the application. */
    public interface Application {
        /** Also checks that the beans which it names exist. */
        KeyPart keyPart(String text);

        /** Tells whether an address is in one of these addresses and ranges. */
        Predicate<String> networks(List<String> ranges);

        /** Refuses a pattern that the web stack can't read. */
        void checkPattern(Route route);

        FailurePolicy onFailure();

        /** The global {@code plan}, as it was typed. */
        @Nullable
        String plan();
    }

    /** Whether it was typed, if only as an empty value. */
    public boolean has(String name) {
        return typed.containsKey(name);
    }

    public List<String> items(String name) {
        String byDefault = defaults.get(name);
        return Values.items(has(name) || byDefault == null ? typed.get(name) : List.of(byDefault.split(",")));
    }

    /** Null if it is blank and has no default. */
    public @Nullable String text(String name) {
        String own = has(name) ? Values.optional(String.join(",", typed.get(name))) : null;
        return own == null ? defaults.get(name) : own;
    }

    public boolean is(String name, String value) {
        return value.equalsIgnoreCase(text(name));
    }

    /** The names under a setting that is a map, in the order in which they were typed. */
    public List<String> namesUnder(String name) {
        List<String> names = new ArrayList<>();
        for (String key : typed.keySet()) {
            if (key.startsWith(name) && key.startsWith(".", name.length())) {
                names.add(key.substring(name.length() + 1));
            }
        }
        return names;
    }

    public long whole(String name, long least, long most) {
        return Values.whole(property(name), String.join(",", items(name)), least, most);
    }

    /** Zero if there is none. */
    public Duration duration(String name, Duration most) {
        String text = text(name);
        return text == null || text.equalsIgnoreCase("none") || text.equals("0")
                ? Duration.ZERO
                : Values.duration(property(name), text, Duration.ZERO, most);
    }

    public <E extends Enum<E>> @Nullable E choice(String name, Class<E> type) {
        String text = text(name);
        return text == null
                ? null
                : Text.constant(type, text)
                        .orElseThrow(
                                () -> invalid(name, Text.quote(text) + " is none of its values.", Text.useOneOf(type)));
    }

    public <E extends Enum<E>> E choice(String name, E byDefault) {
        return Objects.requireNonNullElse(choice(name, byDefault.getDeclaringClass()), byDefault);
    }

    /** Reads some of a setting's items as routes. */
    public List<Route> routes(String name, List<String> items) {
        if (items.isEmpty()) {
            return List.of();
        }
        List<String> whole = new ArrayList<>();
        for (String item : items) {
            int last = whole.size() - 1;
            // Spring's binder splits at every comma, also the one in {id:\d{1,9}}.
            if (last >= 0
                    && StringUtils.countOccurrencesOf(whole.get(last), "{")
                            > StringUtils.countOccurrencesOf(whole.get(last), "}")) {
                whole.set(last, whole.get(last) + "," + item);
            } else {
                whole.add(item);
            }
        }
        List<Route> routes = read(name, () -> whole.stream().map(Route::parse).toList());
        check(name, () -> routes.stream().filter(route -> !route.isBeyondHttp()).forEach(application::checkPattern));
        return routes;
    }

    public <T> T read(String name, Supplier<T> reader) {
        return Values.read(property(name), reader);
    }

    public void check(String name, Runnable check) {
        read(name, () -> {
            check.run();
            return true;
        });
    }

    public void refuseIf(boolean isWrong, String name, String problem, String fix) {
        if (isWrong) {
            throw invalid(name, problem, fix);
        }
    }

    /**
     * Refuses the first of these settings that has been changed from its default. {@code feature} is what they don't go
     * with.
     */
    public void refuseBeside(String feature, Rule read, String... names) {
        for (String name : names) {
            boolean isChanged = switch (name) {
                case "cost" -> read.cost() != 1;
                case "algorithm" -> read.algorithm() != Algorithm.TOKEN_BUCKET;
                case "count" -> read.count() != Count.ALL;
                case "reset-on-success" -> read.resetOnSuccess();
                case "scope" -> is(name, "global");
                case "max-wait", "ban", "lease" ->
                    !duration(name, RuleReader.YEAR).isZero();
                default ->
                    text(name) != null || namesUnder(name).stream().anyMatch(part -> text(name + "." + part) != null);
            };
            refuseIf(
                    isChanged,
                    name,
                    "It doesn't go with " + feature + ".",
                    "Remove it, or move it to a rule of its own.");
        }
    }

    /** Refuses a plan that no caller could have. The names are in lower case. */
    public void checkPlans(String name, Collection<String> plans) {
        new PlanReader(this).check(name, plans);
    }

    public InvalidSettingException invalid(String name, String problem, String fix) {
        return Values.invalid(property(name), problem, fix);
    }

    /** A record's default text would show the secrets in {@code exempt}. */
    @Override
    public String toString() {
        return "The settings of " + rule;
    }

    private String property(String name) {
        return "rules." + rule + "." + name;
    }
}
