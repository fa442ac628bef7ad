package dev.ratelimit.internal.actuate;

import java.util.Map;
import java.util.Objects;
import org.springframework.boot.actuate.endpoint.Access;
import org.springframework.boot.actuate.endpoint.SecurityContext;
import org.springframework.boot.actuate.endpoint.annotation.DeleteOperation;
import org.springframework.boot.actuate.endpoint.annotation.ReadOperation;
import org.springframework.boot.actuate.endpoint.annotation.WriteOperation;
import org.springframework.boot.actuate.endpoint.web.WebEndpointResponse;
import org.springframework.boot.actuate.endpoint.web.annotation.WebEndpoint;
import org.springframework.lang.Nullable;

/** {@code /actuator/ratelimitcallers}. */
@WebEndpoint(id = "ratelimitcallers", defaultAccess = Access.READ_ONLY)
@SuppressWarnings("deprecation") // Boot 3 takes a parameter as optional only with Spring's own Nullable.
public record CallersEndpoint(CallerOperations callers, Times times) {

    @ReadOperation
    public WebEndpointResponse<Map<String, Object>> lookUp(
            @Nullable String caller, @Nullable String plan, @Nullable String window) {
        return Answers.of(() -> caller == null ? callers.list() : callers.lookUp(caller, plan, window));
    }

    @WriteOperation
    public WebEndpointResponse<Map<String, Object>> blockOrExempt(
            SecurityContext security,
            @Nullable String caller,
            @Nullable String action,
            @Nullable String expiresIn,
            @Nullable String expiresAt,
            @Nullable String reason) {
        return Answers.of(() -> callers.blockOrExempt(
                Objects.requireNonNullElse(caller, ""),
                action,
                Change.of(security, reason, times.lifetime(expiresIn, expiresAt))));
    }

    @DeleteOperation
    public WebEndpointResponse<Map<String, Object>> lift(
            SecurityContext security, @Nullable String caller, @Nullable String action) {
        return Answers.of(() -> callers.lift(Objects.requireNonNullElse(caller, ""), action, Change.of(security)));
    }
}
