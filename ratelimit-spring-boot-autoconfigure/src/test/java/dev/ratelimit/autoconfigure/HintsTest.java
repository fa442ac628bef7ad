package dev.ratelimit.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import jakarta.servlet.Filter;
import jakarta.servlet.ServletRequestWrapper;
import java.lang.reflect.Method;
import java.util.List;
import org.apache.catalina.Valve;
import org.junit.jupiter.api.Test;
import org.springframework.aot.hint.RuntimeHints;
import org.springframework.aot.hint.predicate.RuntimeHintsPredicates;
import org.springframework.boot.web.server.servlet.ServletWebServerFactory;
import org.springframework.util.ReflectionUtils;

/** Holds the hints to the classes of running servers. {@code scripts/compatibility} holds them to a run after AOT processing. */
class HintsTest {
    private final RuntimeHints hints = new RuntimeHints();

    HintsTest() {
        new RateLimitHints().registerHints(hints, getClass().getClassLoader());
    }

    private Method hinted(Object target, String name, Class<?>... parameters) {
        Method method = ReflectionUtils.findMethod(target.getClass(), name, parameters);
        assertThat(RuntimeHintsPredicates.reflection().onType(target.getClass()))
                .accepts(hints);
        assertThat(RuntimeHintsPredicates.reflection().onMethodInvocation(method))
                .accepts(hints);
        return method;
    }

    @Test
    void tomcatsFactoryTakesTheValve() {
        try (Node node =
                StoreKind.MEMORY.withRules("r: {limit: 1/s}").on(Server.TOMCAT).web()) {
            hinted(node.bean(ServletWebServerFactory.class), "addEngineValves", Valve[].class);
        }
    }

    @Test
    void jettysRequestLeadsToItsConnection() {
        Filter walking = (request, response, chain) -> {
            Object reached = request;
            while (reached instanceof ServletRequestWrapper wrapper) {
                reached = wrapper.getRequest();
            }
            for (String getter : List.of("getRequest", "getHttpOutput", "isClosed")) {
                reached = ReflectionUtils.invokeMethod(hinted(reached, getter), reached);
            }
            response.getWriter().print(reached);
        };
        try (Node node = StoreKind.MEMORY
                .withRules("r: {limit: 1/s}")
                .on(Server.JETTY)
                .bean("walking", Filter.class, walking)
                .web()) {
            assertThat(node.get("/a").body()).isEqualTo("false");
        }
    }
}
