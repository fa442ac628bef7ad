package dev.ratelimit.sample;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.ratelimit.LimitResolver;
import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/** Limits that sales has agreed with single organisations. A change in the table applies within a minute. */
@Component
class Contracts implements LimitResolver {
    private final LoadingCache<String, Optional<String>> limits;

    Contracts(JdbcClient database) {
        limits = Caffeine.newBuilder()
                .maximumSize(10_000)
                .expireAfterWrite(Duration.ofMinutes(1))
                .build(organisation -> database.sql(
                                "select limits from contract where organisation = ? and rule = 'monthly-tokens'")
                        .param(organisation)
                        .query(String.class)
                        .optional());
    }

    @Override
    public @Nullable String resolve(LimitResolver.Request request) {
        return request.getRule().equals("monthly-tokens")
                ? limits.get(request.getKey()).orElse(null)
                : null;
    }
}
