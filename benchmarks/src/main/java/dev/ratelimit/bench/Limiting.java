package dev.ratelimit.bench;

import com.netflix.concurrency.limits.Limit;
import com.netflix.concurrency.limits.Limiter;
import com.netflix.concurrency.limits.limit.Gradient2Limit;
import com.netflix.concurrency.limits.limit.VegasLimit;
import com.netflix.concurrency.limits.limiter.SimpleLimiter;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import jakarta.servlet.Filter;
import jakarta.servlet.http.HttpServletResponse;
import java.util.Optional;
import org.springframework.http.HttpStatus;
import org.springframework.web.server.WebFilter;

/** The ways to protect a server from overload that are compared. */
enum Limiting {
    FIXED,
    GRADIENT2,
    VEGAS,
    ADAPTIVE;

    /** Only ours take the further settings of a rule. */
    boolean takes(String settings) {
        return settings.isEmpty() || this == FIXED || this == ADAPTIVE;
    }

    NodeBuilder on(Server server, int fixedLimit, String settings) {
        return switch (this) {
            case FIXED -> ours("key: global, limit: " + fixedLimit + " concurrent" + settings);
            case GRADIENT2 -> netflix(server, Gradient2Limit.newDefault());
            case VEGAS -> netflix(server, VegasLimit.newDefault());
            case ADAPTIVE -> ours("limit: adaptive" + settings);
        };
    }

    private static NodeBuilder ours(String settings) {
        return StoreKind.MEMORY.withRules("r: {match: /**, " + settings + "}");
    }

    private static NodeBuilder netflix(Server server, Limit limit) {
        Limiter<Object> limiter = SimpleLimiter.newBuilder().limit(limit).build();
        NodeBuilder builder = ours("limit: adaptive").set("ratelimit.enabled=false");
        if (server == Server.NETTY) {
            return builder.bean(
                    "netflix",
                    WebFilter.class,
                    (exchange, chain) -> limiter.acquire(exchange)
                            .map(listener -> chain.filter(exchange).doFinally(signal -> listener.onSuccess()))
                            .orElseGet(() -> {
                                exchange.getResponse().setStatusCode(HttpStatus.SERVICE_UNAVAILABLE);
                                return exchange.getResponse().setComplete();
                            }));
        }
        return builder.bean("netflix", Filter.class, (request, response, chain) -> {
            Optional<Limiter.Listener> listener = limiter.acquire(request);
            if (listener.isEmpty()) {
                ((HttpServletResponse) response).setStatus(503);
                return;
            }
            try {
                chain.doFilter(request, response);
            } finally {
                listener.get().onSuccess();
            }
        });
    }
}
