package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.LimitGrammar;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.time.MicroClock;
import java.time.DateTimeException;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.OffsetDateTime;
import java.time.ZoneId;
import java.time.temporal.ChronoUnit;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** Reads the times that an operator gives. */
public record Times(ZoneId zone, MicroClock clock) {

    private static final Duration MAX_LIFETIME = Duration.ofDays(366);

    /** A day alone means its start in {@code ratelimit.zone}. */
    Instant instant(String field, String text) {
        // A query string turns the plus of an offset into a space.
        String clean = text.strip().replace(' ', '+').toUpperCase(Locale.ROOT);
        try {
            return clean.contains("T")
                    ? OffsetDateTime.parse(clean).toInstant()
                    : LocalDate.parse(clean).atStartOfDay(zone).toInstant();
        } catch (DateTimeException e) {
            throw new InvalidSettingException(
                    field + ": " + Text.quote(text) + " is not a time.",
                    "Write a day such as 2030-01-31, or an instant such as 2030-01-31T12:00:00Z.");
        }
    }

    static boolean isLifetime(Duration time) {
        return time.compareTo(Duration.ofMillis(1)) >= 0 && time.compareTo(MAX_LIFETIME) <= 0;
    }

    /** Null for a change that stands until it is removed. */
    @Nullable
    Duration lifetime(@Nullable String expiresIn, @Nullable String expiresAt) {
        if (expiresIn != null && expiresAt != null) {
            throw new InvalidSettingException("expiresAt: It is given beside expiresIn.", "Keep one of the two.");
        }
        if (expiresAt != null) {
            Duration left = Duration.between(
                    Instant.EPOCH.plus(clock.nowMicros(), ChronoUnit.MICROS), instant("expiresAt", expiresAt));
            if (!isLifetime(left)) {
                throw new InvalidSettingException(
                        "expiresAt: " + Text.quote(expiresAt) + " is in the past, or over 366 days ahead.",
                        "Leave it out for a standing override.");
            }
            return left;
        }
        Duration lifetime = expiresIn == null
                ? null
                : InvalidSettingException.at("expiresIn", () -> LimitGrammar.duration(expiresIn));
        if (lifetime != null && lifetime.toMillis() == 0) {
            throw new InvalidSettingException(
                    "expiresIn: " + Text.quote(String.valueOf(expiresIn)) + " is no time at all.",
                    "Leave it out for a standing override.");
        }
        return lifetime;
    }
}
