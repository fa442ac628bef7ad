package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.rule.InvalidSettingException;
import java.util.List;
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
@WebEndpoint(id = CallersEndpoint.ID, defaultAccess = Access.READ_ONLY)
@SuppressWarnings("deprecation") // Boot 3 takes a parameter as optional only with Spring's own Nullable.
public record CallersEndpoint(CallerOperations operations, Times times, NestedField nested) {

    public static final String ID = "ratelimitcallers";

    private enum Action {
        BLOCK,
        EXEMPT,
        FORGET
    }

    @ReadOperation
    public WebEndpointResponse<Map<String, Object>> lookUp(
            @Nullable String caller, @Nullable String plan, @Nullable String window, @Nullable String next) {
        return Answers.of(() -> caller == null ? operations.list(next) : operations.lookUp(caller, plan, window));
    }

    @WriteOperation
    public WebEndpointResponse<Map<String, Object>> blockOrExempt(
            SecurityContext security,
            @Nullable String caller,
            @Nullable String callers,
            @Nullable String action,
            @Nullable String expiresIn,
            @Nullable String expiresAt,
            @Nullable String reason) {
        return Answers.ofChange(security, author -> {
            Change change = Change.of(author, reason, times.lifetime(expiresIn, expiresAt));
            if (caller != null && callers != null) {
                throw new InvalidSettingException("callers: It is given beside caller.", "Keep one of the two.");
            }
            if (Admin.choice("action", action, Action.class) == Action.FORGET) {
                return operations.forget(
                        callers == null ? List.of(Objects.requireNonNullElse(caller, "")) : nested.texts(callers),
                        change);
            }
            return callers == null
                    ? operations.blockOrExempt(Objects.requireNonNullElse(caller, ""), action, change)
                    : operations.blockOrExempt(nested.texts(callers), action, change);
        });
    }

    @DeleteOperation
    public WebEndpointResponse<Map<String, Object>> lift(
            SecurityContext security, @Nullable String caller, @Nullable String action) {
        return Answers.ofChange(
                security, author -> operations.lift(Objects.requireNonNullElse(caller, ""), action, Change.of(author)));
    }
}
