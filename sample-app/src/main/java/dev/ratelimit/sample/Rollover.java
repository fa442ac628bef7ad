package dev.ratelimit.sample;

import dev.ratelimit.Billing;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.scheduling.annotation.EnableScheduling;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;

/** Turns what is left of an allowance into credit for 30 days. Every node may run it, since each grant has its statement's id. */
@Component
@EnableScheduling
class Rollover {

    private final Billing billing;
    private final Clock clock;

    Rollover(Billing billing, ObjectProvider<Clock> clocks) {
        this.billing = billing;
        this.clock = clocks.getIfUnique(Clock::systemUTC);
    }

    @Scheduled(cron = "0 5 * * * *")
    void rollOver() {
        Instant now = clock.instant();
        billing.statements("monthly-tokens", now.minus(Duration.ofDays(7)), now)
                .filter(ended -> ended.isFinal() && ended.getAllowance() != Long.MAX_VALUE)
                .forEach(ended -> {
                    long beyond = ended.getCreditUsed() + ended.getOverage() + ended.getExcess();
                    long unused = ended.getAllowance() - (ended.getUsed() - beyond);
                    if (unused > 0) {
                        Instant expiry = ended.getEnd().plus(Duration.ofDays(30));
                        billing.grant("monthly-tokens", ended.getCustomer(), ended.getId(), unused, expiry);
                    }
                });
    }
}
