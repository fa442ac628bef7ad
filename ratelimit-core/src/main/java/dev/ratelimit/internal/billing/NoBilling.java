package dev.ratelimit.internal.billing;

import dev.ratelimit.Billing;
import dev.ratelimit.Grant;
import dev.ratelimit.Statement;
import java.time.Instant;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** For an application whose rate limiting is switched off. It starts, but a payment must not seem to have been credited. */
public final class NoBilling implements Billing {

    private static IllegalStateException switchedOff() {
        return new IllegalStateException("Nothing is billed, since ratelimit.enabled is false. Set it to true.");
    }

    @Override
    public boolean grant(String rule, String customer, String id, long units, @Nullable Instant expiresAt) {
        throw switchedOff();
    }

    @Override
    public long revoke(String rule, String customer, String id) {
        throw switchedOff();
    }

    @Override
    public Statement statement(String rule, String customer) {
        throw switchedOff();
    }

    @Override
    public Stream<Statement> statements(String rule, Instant from, Instant to) {
        throw switchedOff();
    }

    @Override
    public List<Grant> grants(String rule, String customer) {
        throw switchedOff();
    }

    @Override
    public boolean adjust(String rule, String customer, String id, long units, String reason) {
        throw switchedOff();
    }

    @Override
    public Statement closePeriod(String rule, String customer) {
        throw switchedOff();
    }

    @Override
    public void forget(String rule, String customer) {
        throw switchedOff();
    }

    @Override
    public List<Statement> statements(String rule, String customer) {
        throw switchedOff();
    }
}
