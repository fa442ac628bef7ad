package dev.ratelimit.internal.insight.wiring;

import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.caller.Reveal;
import dev.ratelimit.internal.config.Values;
import dev.ratelimit.internal.insight.Insight;
import dev.ratelimit.internal.insight.SummaryHistory;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.settings.RateLimitProperties;
import dev.ratelimit.internal.settings.Settings;
import dev.ratelimit.internal.stores.LimiterLifecycle;
import dev.ratelimit.internal.stores.OpenStores;
import java.time.Duration;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** Summaries of traffic. */
@Configuration(proxyBeanMethods = false)
public final class InsightConfiguration {

    /**
     * The settings, checked.
     *
     * @param insight null while it is off
     */
    public record Watch(@Nullable Insight insight, Duration keep, Reveal reveal) {

        /** Names stay out of rules' summaries, overrides and logs until insight is on. */
        public Reveal revealUnderRules() {
            return insight == null ? new Reveal(Set.of()) : reveal;
        }
    }

    @Bean
    Watch rateLimitWatch(Settings settings, OpenStores stores, Warnings warnings, LimiterLifecycle lifecycle) {
        RateLimitProperties.Insight typed = settings.typed().insight();
        Duration keep = Values.duration("insight.keep", typed.keep(), Duration.ofMinutes(5), Insight.MAX_KEEP);
        Reveal reveal = Values.read("insight.reveal", () -> Reveal.parse(Values.items(typed.reveal())));
        if (!typed.enabled()) {
            return new Watch(null, keep, reveal);
        }
        SummaryHistory history =
                new SummaryHistory(settings.namespace(), keep, stores.home().summaries(), warnings);
        return new Watch(
                lifecycle.run(new Insight(
                        stores.home().storeClock(), history, Callers.uncached(settings.namespace()), warnings)),
                keep,
                reveal);
    }
}
