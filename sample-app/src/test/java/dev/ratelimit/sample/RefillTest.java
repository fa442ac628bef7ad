package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.RateLimiter;
import java.time.Clock;
import java.time.Instant;
import java.time.InstantSource;
import java.time.ZoneOffset;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.context.TestConfiguration;
import org.springframework.context.annotation.Bean;

@SpringBootTest(properties = "ratelimit.store=memory")
class RefillTest {
    static volatile Instant now = Instant.parse("2030-01-01T00:00:00Z");

    @TestConfiguration
    static class Time {
        @Bean
        Clock clock() {
            InstantSource source = () -> now;
            return source.withZone(ZoneOffset.UTC);
        }
    }

    @Test
    void quotaComesBackWithTime(@Autowired RateLimiter limiter) {
        assertThat(limiter.tryAcquire("hello", "customer", 5).isAllowed()).isTrue();
        assertThat(limiter.tryAcquire("hello", "customer").isAllowed()).isFalse();
        now = now.plusSeconds(12);
        assertThat(limiter.tryAcquire("hello", "customer").isAllowed()).isTrue();
    }
}
