package dev.ratelimit.autoconfigure;

import dev.ratelimit.RateLimiter;
import dev.ratelimit.internal.config.Values;
import dev.ratelimit.internal.graphql.GraphQlRefusals;
import dev.ratelimit.internal.graphql.LaterLogins;
import dev.ratelimit.internal.graphql.OperationCosts;
import dev.ratelimit.internal.origin.Origins;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.settings.Settings;
import graphql.execution.instrumentation.ChainedInstrumentation;
import graphql.execution.instrumentation.Instrumentation;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.graphql.execution.GraphQlSource;
import org.springframework.graphql.server.WebSocketGraphQlInterceptor;

/** The entrance for GraphQL, where its library is present. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(name = ProtocolsConfiguration.GRAPHQL)
@Import(GraphQlRefusals.class)
final class GraphQlConfiguration {
    @Bean
    @ConditionalOnProperty("ratelimit.graphql.rule")
    OperationCosts rateLimitOperationCosts(Settings settings, Rulebook rulebook, RateLimiter limiter, Origins origins) {
        String name = String.valueOf(Values.optional(settings.typed().graphql().rule()));
        rulebook.require(
                "GraphQL",
                rules -> Values.read("graphql.rule", () -> {
                    Rule rule = Optional.ofNullable(rules.get(name))
                            .orElseThrow(() -> Rulebook.unknown(name, rules.keySet()));
                    if (!rule.maxWait().isZero()) {
                        throw new InvalidSettingException(
                                "An operation that waited for its turn would hold a thread.",
                                "Give the rule max-wait: 0s.");
                    }
                    return rule;
                }));
        return new OperationCosts(name, limiter, origins);
    }

    /** An application that builds its own source, or sets an instrumentation on graphql-java's builder, drops the beans. */
    @Bean
    SmartInitializingSingleton rateLimitGraphQlCheck(
            ObjectProvider<GraphQlSource> sources,
            ObjectProvider<Instrumentation> all,
            ObjectProvider<WebSocketGraphQlInterceptor> logins) {
        // Without a rule, only an annotated field behind a WebSocket's login needs them.
        boolean needsLogins =
                logins.stream().findAny().isPresent() || all.stream().anyMatch(OperationCosts.class::isInstance);
        List<Instrumentation> own = all.stream()
                .filter(bean -> bean instanceof OperationCosts || (needsLogins && bean instanceof LaterLogins))
                .toList();
        return () -> {
            List<Instrumentation> used = sources.stream()
                    .flatMap(source -> partsOf(source.graphQl().getInstrumentation()))
                    .toList();
            if (!used.isEmpty() && !used.containsAll(own)) {
                throw new InvalidSettingException(
                        "The GraphQlSource lacks the limiter's Instrumentation beans, so no operation would pay ratelimit.graphql.rule, and a WebSocket's user would count as anonymous.",
                        "Give your GraphQlSource every Instrumentation bean. Declare your own instrumentation as a bean,"
                                + " since setting it on GraphQL.Builder replaces all others.");
            }
        };
    }

    private static Stream<Instrumentation> partsOf(Instrumentation instrumentation) {
        return instrumentation instanceof ChainedInstrumentation chain
                ? chain.getInstrumentations().stream().flatMap(GraphQlConfiguration::partsOf)
                : Stream.of(instrumentation);
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(
            name = {ProtocolsConfiguration.GRAPHQL, "org.springframework.security.core.context.SecurityContext"})
    static final class WithSecurity {
        @Bean
        LaterLogins rateLimitLaterLogins(Origins origins, Rulebook rulebook, BeanFactory beans) {
            return new LaterLogins(origins, rulebook::keySources, beans);
        }
    }
}
