package dev.ratelimit.internal.billing;

import dev.ratelimit.Grant;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/** A grant. It has nothing but its getters, so that any JSON library writes just those. */
public final class OpenGrant implements Grant {
    private final Credit credit;

    OpenGrant(Credit credit) {
        this.credit = credit;
    }

    @Override
    public String getId() {
        return credit.shownId();
    }

    @Override
    public long getUnits() {
        return credit.units();
    }

    @Override
    public long getLeft() {
        return credit.left();
    }

    @Override
    public @Nullable Instant getExpiresAt() {
        return credit.expiresAtMicros() == Moment.NEVER_MICROS ? null : Moment.instantOf(credit.expiresAtMicros());
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof OpenGrant that && credit.equals(that.credit);
    }

    @Override
    public int hashCode() {
        return credit.hashCode();
    }

    @Override
    public String toString() {
        return "Grant with " + getLeft() + " of " + getUnits() + " left";
    }
}
