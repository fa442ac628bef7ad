package dev.ratelimit.testing;

import jakarta.servlet.Filter;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import java.io.IOException;
import java.util.concurrent.atomic.AtomicInteger;
import org.springframework.core.Ordered;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.WebFilter;
import org.springframework.web.server.WebFilterChain;
import reactor.core.publisher.Mono;

/** A filter ahead of the limiter's, which tells a test what the server has seen. */
public abstract class Arrivals implements Ordered {
    final AtomicInteger arrived = new AtomicInteger();
    final AtomicInteger cancelled = new AtomicInteger();

    public static Class<? extends Arrivals> on(Server server) {
        return server == Server.NETTY ? OnWebFlux.class : OnServlets.class;
    }

    public void awaitRequests(int count) {
        Waits.until(count + " requests have arrived", () -> arrived.get() >= count);
    }

    /** Only WebFlux hears of a hang-up before it writes. */
    public void awaitHangUps(int count) {
        Waits.until(count + " hang-ups have been noticed", () -> cancelled.get() >= count);
    }

    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE;
    }

    static class OnServlets extends Arrivals implements Filter {
        @Override
        public void doFilter(ServletRequest request, ServletResponse response, FilterChain chain)
                throws IOException, ServletException {
            arrived.incrementAndGet();
            chain.doFilter(request, response);
        }
    }

    static class OnWebFlux extends Arrivals implements WebFilter {
        @Override
        public Mono<Void> filter(ServerWebExchange exchange, WebFilterChain chain) {
            arrived.incrementAndGet();
            return chain.filter(exchange).doOnCancel(cancelled::incrementAndGet);
        }
    }
}
