package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.nio.charset.StandardCharsets;
import java.security.Principal;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import org.springframework.boot.actuate.endpoint.Access;
import org.springframework.boot.actuate.endpoint.SecurityContext;
import org.springframework.boot.actuate.endpoint.annotation.DeleteOperation;
import org.springframework.boot.actuate.endpoint.annotation.ReadOperation;
import org.springframework.boot.actuate.endpoint.annotation.Selector;
import org.springframework.boot.actuate.endpoint.annotation.WriteOperation;
import org.springframework.boot.actuate.endpoint.web.WebEndpointResponse;
import org.springframework.boot.actuate.endpoint.web.annotation.WebEndpoint;
import org.springframework.core.io.ByteArrayResource;
import org.springframework.core.io.InputStreamResource;
import org.springframework.core.io.Resource;
import org.springframework.lang.Nullable;
import org.springframework.util.MimeType;

/** {@code /actuator/ratelimit}. Errors are written here, because Boot hides an exception's message by default. */
@WebEndpoint(id = "ratelimit", defaultAccess = Access.READ_ONLY)
@SuppressWarnings("deprecation") // Boot 3 takes a parameter as optional only with Spring's own Nullable.
public record RateLimitEndpoint(Operations operations, BillingOperations billing) {
    private static final MimeType CSV = MimeType.valueOf("text/csv;charset=UTF-8");
    private static final MimeType TEXT = MimeType.valueOf("text/plain;charset=UTF-8");

    @ReadOperation
    public Map<String, Object> overview() {
        return operations.overview();
    }

    @ReadOperation
    public WebEndpointResponse<Map<String, Object>> inspect(
            @Selector String rule, @Nullable String caller, @Nullable String plan) {
        return answer(() -> caller == null ? operations.rule(rule) : operations.standing(rule, caller, plan));
    }

    @WriteOperation
    public WebEndpointResponse<Map<String, Object>> override(
            SecurityContext security,
            @Selector String rule,
            @Nullable String caller,
            @Nullable String limit,
            @Nullable String mode,
            @Nullable String expiresIn) {
        return answer(() -> operations.override(rule, caller, limit, mode, expiresIn, who(security)));
    }

    @ReadOperation
    public WebEndpointResponse<Map<String, Object>> report(
            @Selector String rule,
            @Selector String what,
            @Nullable String from,
            @Nullable String to,
            @Nullable String next) {
        return answer(() -> switch (what) {
            case "statements" -> billing.statements(rule, from, to, next);
            default -> throw new InvalidSettingException(Text.quote(what) + " can't be read.", "Use statements.");
        });
    }

    @ReadOperation(produces = "text/csv")
    public WebEndpointResponse<Resource> export(
            @Selector String rule, @Selector String what, @Nullable String from, @Nullable String to) {
        try {
            if (!what.equals("statements")) {
                throw new InvalidSettingException(Text.quote(what) + " can't be read as CSV.", "Use statements.");
            }
            return new WebEndpointResponse<>(new InputStreamResource(billing.csv(rule, from, to)), CSV);
        } catch (InvalidSettingException | IllegalStateException e) {
            return new WebEndpointResponse<>(
                    new ByteArrayResource((e.getMessage() + "\n").getBytes(StandardCharsets.UTF_8)),
                    e instanceof InvalidSettingException
                            ? WebEndpointResponse.STATUS_BAD_REQUEST
                            : WebEndpointResponse.STATUS_SERVICE_UNAVAILABLE,
                    TEXT);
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
            @Nullable String expiresAt) {
        return answer(() -> {
            if (!what.equals("credit")) {
                throw new InvalidSettingException(Text.quote(what) + " can't be added.", "Use credit.");
            }
            return billing.credit(rule, customer, id, units, expiresAt, who(security));
        });
    }

    @DeleteOperation
    public WebEndpointResponse<Map<String, Object>> remove(
            SecurityContext security, @Selector String rule, @Selector String what, @Nullable String caller) {
        return answer(() -> switch (what) {
            case "override" -> operations.removeOverride(rule, caller, who(security));
            case "usage", "ban" ->
                operations.clear(rule, Objects.requireNonNullElse(caller, ""), what.equals("ban"), who(security));
            default ->
                throw new InvalidSettingException(
                        Text.quote(what) + " can't be deleted.", "Use override, usage or ban.");
        });
    }

    static WebEndpointResponse<Map<String, Object>> badRequest(String problem, String fix) {
        return new WebEndpointResponse<>(Map.of("error", problem, "fix", fix), WebEndpointResponse.STATUS_BAD_REQUEST);
    }

    private static String who(SecurityContext security) {
        Principal principal = security.getPrincipal();
        return principal == null ? "an anonymous operator" : Text.quote(principal.getName());
    }

    private static WebEndpointResponse<Map<String, Object>> answer(Supplier<Map<String, Object>> operation) {
        try {
            return new WebEndpointResponse<>(operation.get());
        } catch (InvalidSettingException e) {
            return badRequest(e.problem(), e.fix());
        } catch (StoreUnavailableException | IllegalStateException e) {
            if (!(e instanceof StoreUnavailableException || e.getCause() instanceof StoreUnavailableException)) {
                throw e;
            }
            return new WebEndpointResponse<>(
                    Map.of("error", "The store is unavailable."), WebEndpointResponse.STATUS_SERVICE_UNAVAILABLE);
        }
    }
}
