package dev.ratelimit.web;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import jakarta.servlet.Filter;
import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.ServletRequest;
import jakarta.servlet.ServletResponse;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.cloud.context.environment.EnvironmentChangeEvent;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.annotation.Order;
import org.springframework.core.env.MapPropertySource;
import org.springframework.core.task.SimpleAsyncTaskExecutor;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.WebFilter;
import org.springframework.web.server.WebFilterChain;
import reactor.core.publisher.Mono;

/** A request meets the rules from before a reload or those from after it, and never neither. */
class ReloadTest {
    /** Where Spring Security stands, between the limiter's two filters. */
    private static final int SECURITY_ORDER = -100;

    /** Keeps one rule that lets nobody in, under a name that changes. */
    static class Renamer {
        private final ConfigurableApplicationContext context;
        private int renamings;

        Renamer(ConfigurableApplicationContext context) {
            this.context = context;
        }

        synchronized void rename(String key) {
            String rule = "ratelimit.rules.shut" + renamings++ % 3;
            Map<String, Object> rules = Map.of(rule + ".match", "/shut", rule + ".limit", "0/day", rule + ".key", key);
            context.getEnvironment().getPropertySources().addFirst(new MapPropertySource("renamed", rules));
            context.publishEvent(new EnvironmentChangeEvent(context, rules.keySet()));
        }
    }

    @Order(SECURITY_ORDER)
    record RenamingFilter(Renamer renamer) implements Filter {
        @Override
        public void doFilter(ServletRequest request, ServletResponse response, FilterChain chain)
                throws IOException, ServletException {
            renamer.rename("bean:everybody");
            chain.doFilter(request, response);
        }
    }

    @Order(SECURITY_ORDER)
    record RenamingWebFilter(Renamer renamer) implements WebFilter {
        @Override
        public Mono<Void> filter(ServerWebExchange exchange, WebFilterChain chain) {
            renamer.rename("bean:everybody");
            return chain.filter(exchange);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void aRuleThatIsRenamedWhileARequestIsOnItsWayInStillLimitsIt(Server server) {
        NodeBuilder builder = server == Server.NETTY
                ? application(server)
                        .bean("everybody", ReactiveKeyResolver.class, exchange -> Mono.just("everybody"))
                        .with(RenamingWebFilter.class)
                : application(server)
                        .bean("everybody", KeyResolver.class, request -> "everybody")
                        .with(RenamingFilter.class);
        try (Node node = builder.web()) {
            node.bean(Renamer.class).rename("bean:everybody");

            assertThat(node.statuses(3, "/shut")).containsOnly(429);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void aRuleThatIsRenamedOverAndOverLetsNobodyThrough(Server server) {
        try (Node node = application(server).web()) {
            Renamer renamer = node.bean(Renamer.class);
            renamer.rename("ip");
            AtomicBoolean done = new AtomicBoolean();
            CompletableFuture<Void> renaming = CompletableFuture.runAsync(
                    () -> {
                        while (!done.get()) {
                            renamer.rename("ip");
                        }
                    },
                    new SimpleAsyncTaskExecutor());
            List<Integer> statuses;
            try {
                statuses = Parallel.map(4, 600, i -> node.get("/shut").status());
            } finally {
                done.set(true);
                renaming.join();
            }

            assertThat(statuses).filteredOn(status -> status != 429).isEmpty();
        }
    }

    private static NodeBuilder application(Server server) {
        return StoreKind.MEMORY.withRules("other: {limit: 1/day}").on(server).with(Renamer.class);
    }
}
