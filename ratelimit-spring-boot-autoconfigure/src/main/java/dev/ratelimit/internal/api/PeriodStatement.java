package dev.ratelimit.internal.api;

import dev.ratelimit.Statement;
import dev.ratelimit.internal.algorithm.WalletState;
import dev.ratelimit.internal.rule.Limit;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Objects;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** A statement. It has nothing but its getters, so that any JSON library writes just those. */
public final class PeriodStatement implements Statement {

    private final String wallet;
    private final String customer;
    private final WalletState.Figures figures;

    /** {@code wallet} names the rule and the customer. */
    PeriodStatement(String wallet, String customer, WalletState.Figures figures) {
        this.wallet = wallet;
        this.customer = customer;
        this.figures = figures;
    }

    /** Invoices refer to it, so it is spelled the same in every release. */
    @Override
    public String getId() {
        return UUID.nameUUIDFromBytes((wallet + " " + figures.startMicros()).getBytes(StandardCharsets.UTF_8))
                .toString();
    }

    @Override
    public String getCustomer() {
        return customer;
    }

    @Override
    public Instant getStart() {
        return Instant.EPOCH.plus(figures.startMicros(), ChronoUnit.MICROS);
    }

    @Override
    public Instant getEnd() {
        return Instant.EPOCH.plus(figures.endMicros(), ChronoUnit.MICROS);
    }

    @Override
    public long getAllowance() {
        return figures.allowance() == Limit.UNLIMITED_COUNT ? Long.MAX_VALUE : figures.allowance();
    }

    @Override
    public long getUsed() {
        return figures.used();
    }

    @Override
    public long getCreditUsed() {
        return figures.creditUsed();
    }

    @Override
    public long getOverage() {
        return figures.overage();
    }

    @Override
    public long getCreditLeft() {
        return figures.creditLeft();
    }

    @Override
    public boolean isFinal() {
        return figures.isFinal();
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof PeriodStatement that && wallet.equals(that.wallet) && figures.equals(that.figures);
    }

    @Override
    public int hashCode() {
        return Objects.hash(wallet, figures);
    }

    /** Leaves the customer out, since it may get logged. */
    @Override
    public String toString() {
        return "Statement from " + getStart() + " to " + getEnd() + ": used " + getUsed() + " of " + getAllowance()
                + ", credit used " + getCreditUsed() + ", overage " + getOverage() + ", credit left " + getCreditLeft();
    }
}
