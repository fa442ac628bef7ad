package dev.ratelimit.internal.failure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.format.Digests;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.RateBucket;
import dev.ratelimit.internal.store.Reading;
import java.time.ZoneOffset;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** What a flood of new callers can push out of the local fallback's starting points. */
class LastSeenTest {
    private static final int CAPACITY = 6_400;
    private static final int CUSTOMERS = 200;
    private static final long MINUTE = 60 * Limit.SECOND_MICROS;
    private static final RateBucket API = rate("api", MINUTE);
    private static final RateBucket SIGN_UP = rate("sign-up", Limit.DAY_MICROS);

    private long now = 1_000 * Limit.DAY_MICROS;
    private final LastSeen lastSeen = new LastSeen(CAPACITY, () -> now);

    @Test
    void aFloodUnderALongerLimitLeavesAnotherLimitsCallers() {
        see("customer", CUSTOMERS, API, MINUTE);
        see("stranger", 10 * CAPACITY, SIGN_UP, Limit.DAY_MICROS);

        assertThat(known("customer", CUSTOMERS, API)).isEqualTo(CUSTOMERS);
    }

    @Test
    void callersWhoComeDuringAFloodUnderSeveralLimitsAreKept() {
        for (int i = 0; i < 10 * CAPACITY; i++) {
            see("stranger" + i, 1, rate("flooded" + i % 4, Limit.DAY_MICROS), Limit.DAY_MICROS);
            if (i % 100 == 0 && i / 100 < CUSTOMERS) {
                see("customer" + i / 100 + " ", 1, API, MINUTE);
            }
        }

        assertThat(IntStream.range(0, CUSTOMERS)).allMatch(i -> known("customer" + i + " ", 1, API) == 1);
    }

    @Test
    void entriesThatHaveRunOutDontCountAgainstTheirLimit() {
        see("earlier", 10 * CAPACITY, API, MINUTE);
        now += 2 * MINUTE;
        see("customer", CUSTOMERS, API, MINUTE);
        see("stranger", 10 * CAPACITY, SIGN_UP, Limit.DAY_MICROS);

        assertThat(known("customer", CUSTOMERS, API)).isEqualTo(CUSTOMERS);
    }

    @Test
    void aFloodUnderTheSameLimitLeavesThoseWhoHaveSpentMost() {
        see("customer", CUSTOMERS, API, MINUTE);
        see("stranger", 10 * CAPACITY, API, Limit.SECOND_MICROS);

        assertThat(known("customer", CUSTOMERS, API)).isEqualTo(CUSTOMERS);
    }

    @Test
    void aFloodUnderAWindowLeavesThoseWhoHaveSpentMost() {
        see("customer", CUSTOMERS, API, MINUTE);
        Reading oneCall = new Reading(Reading.Fit.NOW, 100, 100, 99, 0, now + MINUTE, 0, 0);
        IntStream.range(0, 10 * CAPACITY).forEach(i -> lastSeen.note(Digests.of("stranger" + i, 16), API, oneCall, 0));
        assertThat(known("customer", CUSTOMERS, API)).isEqualTo(CUSTOMERS);
    }

    private void see(String name, int callers, RateBucket bucket, long untilWholeMicros) {
        Reading reading = new Reading(Reading.Fit.NOW, 100, 100, 7, 0, now + untilWholeMicros, 0, 0);
        IntStream.range(0, callers).forEach(i -> lastSeen.note(Digests.of(name + i, 16), bucket, reading, 0));
    }

    private long known(String name, int callers, RateBucket bucket) {
        return IntStream.range(0, callers)
                .mapToObj(i -> lastSeen.take(Digests.of(name + i, 16), bucket))
                .filter(seen -> seen != null && seen.remaining() == 7)
                .count();
    }

    private static RateBucket rate(String id, long periodMicros) {
        return new RateBucket(
                id, id, Bucket.Kind.TOKEN_BUCKET, new Limit(100, 100, periodMicros, 0), 0, ZoneOffset.UTC, null);
    }
}
