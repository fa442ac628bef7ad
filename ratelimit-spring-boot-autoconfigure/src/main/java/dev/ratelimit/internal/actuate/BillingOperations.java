package dev.ratelimit.internal.actuate;

import dev.ratelimit.Statement;
import dev.ratelimit.internal.billing.LedgerBilling;
import dev.ratelimit.internal.format.Digests;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Text;
import java.io.InputStream;
import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.util.StringUtils;

/** Statements, credit and corrections for an operator. */
public record BillingOperations(LedgerBilling billing, Times times) {

    private static final Pattern NEXT = Pattern.compile("[\\w-]{" + Digests.CALLER_CHARS + "}");

    private LedgerBilling.Page page(
            String rule, @Nullable String customer, @Nullable String from, @Nullable String to, @Nullable String next) {
        if (StringUtils.hasText(next) && !NEXT.matcher(next).matches()) {
            throw new InvalidSettingException(
                    "next: " + Text.quote(next) + " names no page.", "Copy it from the page before, or leave it out.");
        }
        Instant start = StringUtils.hasText(from) ? times.instant("from", from) : Instant.MIN;
        Instant end = StringUtils.hasText(to) ? times.instant("to", to) : Instant.MAX;
        return customer != null
                ? billing.pageOf(rule, customer, start, end)
                : billing.page(rule, start, end, StringUtils.hasText(next) ? next : "");
    }

    Map<String, Object> statements(
            String rule, @Nullable String customer, @Nullable String from, @Nullable String to, @Nullable String next) {
        LedgerBilling.Page page = page(rule, customer, from, to, next);
        return Views.of(
                "statements",
                page.statements().stream().map(BillingOperations::withDays).toList(),
                "next",
                page.next());
    }

    private static Map<String, Object> withDays(Statement statement) {
        Map<String, Object> view = Views.statement(statement);
        Map<String, Long> days = new LinkedHashMap<>();
        statement.getDays().forEach((day, units) -> days.put(day.toString(), units));
        view.put("days", days);
        return view;
    }

    /** The first page is read now, so that a mistake or an outage is answered with its status. */
    InputStream csv(String rule, @Nullable String customer, @Nullable String from, @Nullable String to) {
        return new StatementsCsv(page(rule, customer, from, to, null), next -> page(rule, customer, from, to, next));
    }

    Map<String, Object> grants(String rule, @Nullable String customer) {
        return Map.of(
                "grants",
                billing.grants(rule, Objects.requireNonNullElse(customer, "")).stream()
                        .map(grant -> {
                            Map<String, Object> view = Views.of("id", grant.getId(), "units", grant.getUnits());
                            view.put("left", grant.getLeft());
                            view.put("expiresAt", Objects.toString(grant.getExpiresAt(), null));
                            return view;
                        })
                        .toList());
    }

    Map<String, Object> revoke(String rule, @Nullable String customer, @Nullable String id, Change change) {
        long revoked =
                billing.revoke(rule, Objects.requireNonNullElse(customer, ""), Objects.requireNonNullElse(id, ""));
        if (revoked > 0) {
            change.log(subject(rule, customer), "revoked " + revoked + " units of " + Text.quote(String.valueOf(id)));
        }
        return Map.of("revoked", revoked);
    }

    Map<String, Object> adjust(
            String rule, @Nullable String customer, @Nullable String id, @Nullable String units, Change change) {
        long number = unitsOf(units, "Give the units to add, or a negative number to take some back.");
        boolean adjusted = billing.adjust(
                rule,
                Objects.requireNonNullElse(customer, ""),
                Objects.requireNonNullElse(id, ""),
                number,
                change.reason());
        if (adjusted) {
            change.log(
                    subject(rule, customer),
                    "corrected the use by " + number + " as " + Text.quote(String.valueOf(id)));
        }
        return Map.of("adjusted", adjusted);
    }

    Map<String, Object> inForce(String rule, String customer) {
        LedgerBilling.InForce terms = billing.inForce(rule, customer);
        return Views.of(
                "plan", terms.plan(),
                "goesByPlan", terms.goesByPlan(),
                "limit", terms.limits(),
                "allowance", terms.allowance());
    }

    Map<String, Object> previewAdjustment(PageViews.Query query) {
        LedgerBilling.Adjustment adjustment = billing.previewAdjustment(
                query.ruleName(),
                query.callerName(),
                Objects.toString(query.id(), ""),
                unitsOf(query.units(), "Give a whole number."));
        return adjustment == null
                ? Views.of("isNew", false)
                : Views.of(
                        "isNew",
                        true,
                        "before",
                        Views.statement(adjustment.before()),
                        "after",
                        Views.statement(adjustment.after()));
    }

    Map<String, Object> previewGrant(PageViews.Query query) {
        String expiresAt = query.expiresAt();
        return Views.of(
                "isNew",
                billing.previewGrant(
                        query.ruleName(),
                        query.callerName(),
                        Objects.toString(query.id(), ""),
                        unitsOf(query.units(), "Give a whole number."),
                        expiresAt == null ? null : times.instant("expiresAt", expiresAt)));
    }

    private static String subject(String rule, @Nullable String customer) {
        return "rule '" + rule + "', customer " + Text.quote(String.valueOf(customer));
    }

    private static long unitsOf(@Nullable String units, String fix) {
        if (units == null || !units.strip().matches("[-+]?\\d{1,18}")) {
            throw new InvalidSettingException(
                    "units: "
                            + (units == null
                                    ? "It is missing."
                                    : Text.quote(units) + " is out of range, or no whole number."),
                    fix);
        }
        return Long.parseLong(units.strip());
    }

    Map<String, Object> credit(
            String rule,
            @Nullable String customer,
            @Nullable String id,
            @Nullable String units,
            @Nullable String expiresAt,
            Change change) {
        long number = unitsOf(units, "Grant from 1 to " + Limit.MAX_COUNT + ".");
        String grant = Objects.requireNonNullElse(id, "");
        boolean granted = billing.grant(
                rule,
                Objects.requireNonNullElse(customer, ""),
                grant,
                number,
                expiresAt == null ? null : times.instant("expiresAt", expiresAt));
        if (granted) {
            change.log(subject(rule, customer), "granted " + number + " units as " + Text.quote(grant));
        }
        return Map.of("granted", granted);
    }
}
