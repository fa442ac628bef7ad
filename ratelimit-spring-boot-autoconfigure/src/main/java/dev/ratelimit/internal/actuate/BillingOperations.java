package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.api.EngineBilling;
import dev.ratelimit.internal.format.Digests;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Text;
import java.io.InputStream;
import java.time.Instant;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.util.StringUtils;

/** Statements and credit for an operator. */
public record BillingOperations(EngineBilling billing, Times times) {

    private static final Pattern NEXT = Pattern.compile("[\\w-]{" + Digests.CALLER_CHARS + "}");

    private EngineBilling.Page page(String rule, @Nullable String from, @Nullable String to, @Nullable String next) {
        if (StringUtils.hasText(next) && !NEXT.matcher(next).matches()) {
            throw new InvalidSettingException(
                    "next: " + Text.quote(next) + " names no page.", "Copy it from the page before, or leave it out.");
        }
        return billing.page(
                rule,
                StringUtils.hasText(from) ? times.instant("from", from) : Instant.MIN,
                StringUtils.hasText(to) ? times.instant("to", to) : Instant.MAX,
                StringUtils.hasText(next) ? next : "");
    }

    Map<String, Object> statements(String rule, @Nullable String from, @Nullable String to, @Nullable String next) {
        EngineBilling.Page page = page(rule, from, to, next);
        return Views.of(
                "statements", page.statements().stream().map(Views::statement).toList(), "next", page.next());
    }

    /** The first page is read now, so that a mistake or an outage is answered with its status. */
    InputStream csv(String rule, @Nullable String from, @Nullable String to) {
        return new StatementsCsv(page(rule, from, to, null), next -> page(rule, from, to, next));
    }

    Map<String, Object> credit(
            String rule,
            @Nullable String customer,
            @Nullable String id,
            @Nullable String units,
            @Nullable String expiresAt,
            Change change) {
        if (units == null || !units.strip().matches("-?\\d{1,18}")) {
            throw new InvalidSettingException(
                    "units: "
                            + (units == null
                                    ? "It is missing."
                                    : Text.quote(units) + " is out of range, or no whole number."),
                    "Grant from 1 to " + Limit.MAX_COUNT + ".");
        }
        String grant = Objects.requireNonNullElse(id, "");
        boolean granted = billing.grant(
                rule,
                Objects.requireNonNullElse(customer, ""),
                grant,
                Long.parseLong(units.strip()),
                expiresAt == null ? null : times.instant("expiresAt", expiresAt));
        if (granted) {
            change.log(
                    "rule '" + rule + "', customer " + Text.quote(String.valueOf(customer)),
                    "granted " + units.strip() + " units as " + Text.quote(grant));
        }
        return Map.of("granted", granted);
    }
}
