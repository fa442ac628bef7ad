package dev.ratelimit.testing;

import dev.ratelimit.autoconfigure.RateLimitAutoConfiguration;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.binder.MeterBinder;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.time.Clock;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.springframework.boot.Banner;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.autoconfigure.ssl.SslAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.data.redis.autoconfigure.DataRedisAutoConfiguration;
import org.springframework.boot.env.YamlPropertySourceLoader;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.context.support.GenericApplicationContext;
import org.springframework.core.env.MapPropertySource;
import org.springframework.core.env.MutablePropertySources;
import org.springframework.core.env.PropertySource;
import org.springframework.core.env.SystemEnvironmentPropertySource;
import org.springframework.core.io.ByteArrayResource;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;

/** Starts applications on free loopback ports. The nodes of one builder share a namespace that no others have. */
public final class NodeBuilder {
    private static final String SECURITY = "org.springframework.boot.security.autoconfigure.";

    private final Map<String, Object> properties = new LinkedHashMap<>();
    private final List<PropertySource<?>> sources = new ArrayList<>();
    private Server server = Server.TOMCAT;
    private boolean secured;
    private final List<Class<?>> classes = new ArrayList<>();
    private final List<Consumer<GenericApplicationContext>> beans = new ArrayList<>();

    @Configuration(proxyBeanMethods = false)
    @EnableAutoConfiguration
    @Import(AnyPath.class)
    static class WholeApplication {}

    @Configuration(proxyBeanMethods = false)
    @EnableAutoConfiguration
    static class BareApplication {}

    @RestController
    static class AnyPath {
        @RequestMapping("/{first:(?!actuator|error|v3).*}/**")
        String answer() {
            return "ok";
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ImportAutoConfiguration({
        RateLimitAutoConfiguration.class,
        DataRedisAutoConfiguration.class,
        SslAutoConfiguration.class
    })
    static class LimiterOnly {
        @Bean
        MeterRegistry registry() {
            return new SimpleMeterRegistry();
        }
    }

    public NodeBuilder() {
        // A long timeout, so that a busy machine can't send a test of exactness to the fallback.
        set(
                "ratelimit.timeout=20s",
                "spring.application.name=test-" + UUID.randomUUID(),
                "server.port=0",
                "server.address=127.0.0.1",
                "server.shutdown=immediate",
                "springdoc.api-docs.enabled=false",
                "spring.data.redis.repositories.enabled=false",
                "management.endpoint.health.show-details=always");
    }

    /** Each is NAME=VALUE. */
    public NodeBuilder set(String... pairs) {
        Stream.of(pairs).map(pair -> pair.split("=", 2)).forEach(pair -> properties.put(pair[0], pair[1]));
        return this;
    }

    public NodeBuilder unset(String name) {
        properties.remove(name);
        return this;
    }

    public NodeBuilder yaml(String text) {
        try {
            sources.addAll(new YamlPropertySourceLoader()
                    .load("yaml" + sources.size(), new ByteArrayResource(text.getBytes(StandardCharsets.UTF_8))));
            return this;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public NodeBuilder variables(Map<String, Object> variables) {
        sources.add(new SystemEnvironmentPropertySource("test-systemEnvironment", variables));
        return this;
    }

    public NodeBuilder redis(String url) {
        return set("ratelimit.redis.url=" + url);
    }

    public NodeBuilder secured() {
        secured = true;
        return this;
    }

    public NodeBuilder on(Server container) {
        server = container;
        return this;
    }

    public NodeBuilder clock(Clock clock) {
        return bean("clock", Clock.class, clock).set("ratelimit.redis.clock=application");
    }

    public <T> NodeBuilder bean(String name, Class<T> type, T bean) {
        beans.add(context -> context.registerBean(name, type, () -> bean));
        return this;
    }

    public NodeBuilder with(Class<?>... more) {
        classes.addAll(List.of(more));
        return this;
    }

    /** With a web server and every auto-configuration. Paths with no handler of their own answer "ok". */
    public Node web() {
        return start(WholeApplication.class, server.type());
    }

    /** As {@link #web()}, with no handlers but the given ones. */
    public Node bareWeb() {
        return start(BareApplication.class, server.type());
    }

    /** With no web server, which is much quicker. */
    public Node plain() {
        Node node = start(LimiterOnly.class, WebApplicationType.NONE);
        node.context()
                .getBeanProvider(MeterBinder.class)
                .forEach(binder -> binder.bindTo(node.bean(MeterRegistry.class)));
        return node;
    }

    private Node start(Class<?> application, WebApplicationType type) {
        set("spring.autoconfigure.exclude=" + server.excluded
                + (secured
                        ? ""
                        : "," + SECURITY + "web.servlet.ServletWebSecurityAutoConfiguration," + SECURITY
                                + "UserDetailsServiceAutoConfiguration," + SECURITY
                                + "actuate.web.servlet.ManagementWebSecurityAutoConfiguration," + SECURITY
                                + "web.reactive.ReactiveWebSecurityAutoConfiguration," + SECURITY
                                + "ReactiveUserDetailsServiceAutoConfiguration," + SECURITY
                                + "actuate.web.reactive.ReactiveManagementWebSecurityAutoConfiguration"));
        return new Node(new SpringApplicationBuilder(
                        Stream.concat(classes.stream(), Stream.of(application)).toArray(Class<?>[]::new))
                .web(type)
                .bannerMode(Banner.Mode.OFF)
                .logStartupInfo(false)
                .registerShutdownHook(false)
                .initializers(context -> {
                    MutablePropertySources all = context.getEnvironment().getPropertySources();
                    all.addFirst(new MapPropertySource("test", new LinkedHashMap<>(properties)));
                    sources.forEach(all::addFirst);
                    beans.forEach(bean -> bean.accept((GenericApplicationContext) context));
                })
                .run());
    }
}
