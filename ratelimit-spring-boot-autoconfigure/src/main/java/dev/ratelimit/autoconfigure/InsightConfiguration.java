package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.caller.Reveal;
import dev.ratelimit.internal.http.ClientAddresses;
import dev.ratelimit.internal.insight.Insight;
import dev.ratelimit.internal.insight.Shelf;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.rulebook.Orders;
import dev.ratelimit.internal.rulebook.Rulebook;
import java.time.Duration;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** Summaries of traffic, and the operators' orders on callers. */
@Configuration(proxyBeanMethods = false)
final class InsightConfiguration {

    /**
     * The settings, checked.
     *
     * @param insight null while it is off
     */
    record Watch(@Nullable Insight insight, Duration keep, Reveal reveal) {

        /** Names stay out of rules' summaries, overrides and logs until insight is on. */
        Reveal revealUnderRules() {
            return insight == null ? new Reveal(Set.of()) : reveal;
        }
    }

    @Bean
    Watch rateLimitWatch(Settings settings, Storages storage, Warnings warnings, LimiterLifecycle lifecycle) {
        RateLimitProperties.Insight typed = settings.typed().insight();
        Duration keep = Values.duration("insight.keep", typed.keep(), Duration.ofMinutes(5), Duration.ofDays(7));
        Reveal reveal = Values.read("insight.reveal", () -> Reveal.parse(Values.items(typed.reveal())));
        if (!typed.enabled()) {
            return new Watch(null, keep, reveal);
        }
        Shelf shelf = new Shelf(settings.namespace(), keep, storage.home().summaries(), warnings);
        return new Watch(lifecycle.run(new Insight(storage.home().storeClock(), shelf, warnings)), keep, reveal);
    }

    @Bean
    Orders rateLimitOrders(Rulebook rulebook, Callers callers, ClientAddresses addresses, Storages storage) {
        return new Orders(rulebook, callers, addresses::networkOf, storage.intervalClock(), storage.clock());
    }
}
