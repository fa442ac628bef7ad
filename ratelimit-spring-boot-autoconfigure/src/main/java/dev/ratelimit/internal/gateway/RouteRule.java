package dev.ratelimit.internal.gateway;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rulebook.Rulebook;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The rule that a route's filter names. */
final class RouteRule {
    static final String FILTER = "RateLimited";

    private RouteRule() {}

    /** Gives the name, tidied. */
    static String check(@Nullable String route, @Nullable String typed, Rulebook rulebook) {
        String name = Text.plainSpaces(Objects.requireNonNullElse(typed, ""));
        return InvalidSettingException.at(
                "The filter " + FILTER + (route == null ? "" : " of the route " + Text.quote(route)),
                () -> rulebook.get(name).rule().name());
    }
}
