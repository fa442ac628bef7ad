package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Text;
import java.time.DateTimeException;
import java.time.Instant;
import java.time.LocalDate;
import java.time.OffsetDateTime;
import java.time.ZoneId;
import java.util.Locale;

/** Reads the times that an operator gives. */
public record Times(ZoneId zone) {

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
}
