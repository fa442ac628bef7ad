package dev.ratelimit.autoconfigure;

import dev.ratelimit.RateLimiter;
import dev.ratelimit.internal.graphql.GraphQlRefusals;
import dev.ratelimit.internal.graphql.OperationCosts;
import dev.ratelimit.internal.origin.Origins;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.Rulebook;
import java.util.Optional;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;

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
}
