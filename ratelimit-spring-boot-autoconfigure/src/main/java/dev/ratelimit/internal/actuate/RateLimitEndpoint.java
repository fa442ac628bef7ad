package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Text;
import java.util.Map;
import java.util.Objects;
import org.springframework.boot.actuate.endpoint.Access;
import org.springframework.boot.actuate.endpoint.SecurityContext;
import org.springframework.boot.actuate.endpoint.annotation.DeleteOperation;
import org.springframework.boot.actuate.endpoint.annotation.ReadOperation;
import org.springframework.boot.actuate.endpoint.annotation.Selector;
import org.springframework.boot.actuate.endpoint.annotation.WriteOperation;
import org.springframework.boot.actuate.endpoint.web.WebEndpointResponse;
import org.springframework.boot.actuate.endpoint.web.annotation.WebEndpoint;
import org.springframework.core.io.InputStreamResource;
import org.springframework.core.io.Resource;
import org.springframework.lang.Nullable;
import org.springframework.util.MimeType;

/** {@code /actuator/ratelimit}. */
@WebEndpoint(id = "ratelimit", defaultAccess = Access.READ_ONLY)
@SuppressWarnings("deprecation") // Boot 3 takes a parameter as optional only with Spring's own Nullable.
public record RateLimitEndpoint(
        Operations operations, BillingOperations billing, InsightOperations insight, Times times) {
    private static final MimeType CSV = MimeType.valueOf("text/csv;charset=UTF-8");

    @ReadOperation
    public Map<String, Object> overview() {
        return operations.overview();
    }

    @ReadOperation
    public WebEndpointResponse<Map<String, Object>> inspect(
            @Selector String rule, @Nullable String caller, @Nullable String plan) {
        return Answers.of(
                () -> caller == null ? operations.rule(rule) : operations.standingWithBlock(rule, caller, plan));
    }

    @WriteOperation
    public WebEndpointResponse<Map<String, Object>> override(
            SecurityContext security,
            @Selector String rule,
            @Nullable String caller,
            @Nullable String limit,
            @Nullable String mode,
            @Nullable String expiresIn,
            @Nullable String expiresAt,
            @Nullable String reason) {
        return Answers.ofChange(
                security,
                author -> operations.override(
                        rule, caller, limit, mode, Change.of(author, reason, times.lifetime(expiresIn, expiresAt))));
    }

    @ReadOperation
    public WebEndpointResponse<Map<String, Object>> report(
            @Selector String rule,
            @Selector String what,
            @Nullable String customer,
            @Nullable String from,
            @Nullable String to,
            @Nullable String next,
            @Nullable String window,
            @Nullable String by,
            @Nullable String limit) {
        return Answers.of(() -> switch (what) {
            case "statements" -> billing.statements(rule, customer, from, to, next);
            case "credit" -> billing.grants(rule, customer);
            case "top" -> insight.top(rule, window, by);
            case "preview" -> insight.preview(rule, window, limit);
            default ->
                throw new InvalidSettingException(
                        Text.quote(what) + " can't be read.", "Use top, preview, statements or credit.");
        });
    }

    @ReadOperation(produces = "text/csv")
    public WebEndpointResponse<Resource> export(
            @Selector String rule,
            @Selector String what,
            @Nullable String customer,
            @Nullable String from,
            @Nullable String to) {
        try {
            if (!what.equals("statements")) {
                throw new InvalidSettingException(Text.quote(what) + " can't be read as CSV.", "Use statements.");
            }
            return new WebEndpointResponse<>(new InputStreamResource(billing.csv(rule, customer, from, to)), CSV);
        } catch (InvalidSettingException | IllegalStateException e) {
            return Answers.text(
                    e.getMessage(),
                    e instanceof InvalidSettingException
                            ? WebEndpointResponse.STATUS_BAD_REQUEST
                            : WebEndpointResponse.STATUS_SERVICE_UNAVAILABLE);
        }
    }

    @WriteOperation
    public WebEndpointResponse<Map<String, Object>> add(
            SecurityContext security,
            @Selector String rule,
            @Selector String what,
            @Nullable String customer,
            @Nullable String id,
            @Nullable String units,
            @Nullable String expiresAt,
            @Nullable String reason) {
        return Answers.ofChange(security, author -> switch (what) {
            case "credit" -> billing.credit(rule, customer, id, units, expiresAt, Change.of(author, reason, null));
            case "adjustments" -> billing.adjust(rule, customer, id, units, Change.of(author, reason, null));
            default ->
                throw new InvalidSettingException(Text.quote(what) + " can't be added.", "Use credit or adjustments.");
        });
    }

    @DeleteOperation
    public WebEndpointResponse<Map<String, Object>> remove(
            SecurityContext security,
            @Selector String rule,
            @Selector String what,
            @Nullable String caller,
            @Nullable String customer,
            @Nullable String id) {
        return Answers.ofChange(security, author -> switch (what) {
            case "override" -> operations.removeOverride(rule, caller, Change.of(author));
            case "credit" -> billing.revoke(rule, customer, id, Change.of(author));
            case "usage", "ban" ->
                operations.clear(rule, Objects.requireNonNullElse(caller, ""), what.equals("ban"), Change.of(author));
            default ->
                throw new InvalidSettingException(
                        Text.quote(what) + " can't be deleted.", "Use override, usage, ban or credit.");
        });
    }
}
