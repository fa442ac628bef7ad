package dev.ratelimit.internal.gateway;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.servlet.ServletOrigins;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;
import org.springframework.cloud.gateway.server.mvc.common.MvcUtils;
import org.springframework.cloud.gateway.server.mvc.common.Shortcut;
import org.springframework.web.servlet.function.HandlerFilterFunction;
import org.springframework.web.servlet.function.ServerResponse;

/** Makes the filter for the Spring MVC gateway, which finds it by this static method's name. */
public final class ServletRouteFilters {

    /** What the filter looks up at its first request. It is absent while rate limiting is switched off. */
    public record Entrance(Rulebook rulebook, ServletOrigins origins) {}

    private ServletRouteFilters() {}

    @Shortcut
    public static HandlerFilterFunction<ServerResponse, ServerResponse> rateLimited(String rule) {
        String name = Text.plainSpaces(rule);
        AtomicReference<@Nullable Optional<Entrance>> known = new AtomicReference<>();
        return (request, next) -> {
            Entrance entrance = requireNonNull(known.updateAndGet(found -> found != null
                            ? found
                            : Optional.ofNullable(MvcUtils.getApplicationContext(request)
                                    .getBeanProvider(Entrance.class)
                                    .getIfAvailable())))
                    .orElse(null);
            if (entrance != null) {
                entrance.origins().enterRoute(entrance.rulebook().lastInForce(name), request.servletRequest());
            }
            return next.handle(request);
        };
    }
}
