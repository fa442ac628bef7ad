package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.rule.Text;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.springframework.boot.actuate.endpoint.EndpointId;
import org.springframework.boot.actuate.endpoint.OperationType;
import org.springframework.boot.actuate.endpoint.invoke.OperationInvoker;
import org.springframework.boot.actuate.endpoint.invoke.OperationInvokerAdvisor;
import org.springframework.boot.actuate.endpoint.invoke.OperationParameter;
import org.springframework.boot.actuate.endpoint.invoke.OperationParameters;

/** Refuses a change with a field that Boot would drop. Without its {@code caller}, it would apply to everyone. */
public final class KnownFields implements OperationInvokerAdvisor {
    // Spring Security's.
    private static final Set<String> NOT_OURS = Set.of("_csrf", "access_token");

    @Override
    public OperationInvoker apply(
            EndpointId endpoint, OperationType type, OperationParameters parameters, OperationInvoker invoker) {
        if (!endpoint.equals(EndpointId.of("ratelimit")) || type == OperationType.READ) {
            return invoker;
        }
        Set<String> known = parameters.stream().map(OperationParameter::getName).collect(Collectors.toSet());
        List<String> optional = parameters.stream()
                .filter(parameter -> !parameter.isMandatory())
                .map(OperationParameter::getName)
                .toList();
        return context -> {
            for (Map.Entry<String, Object> field : context.getArguments().entrySet()) {
                if (!known.contains(field.getKey()) && !NOT_OURS.contains(field.getKey())) {
                    return RateLimitEndpoint.badRequest(
                            Text.quote(field.getKey()) + " is not a field.",
                            "Use " + optional
                                    + (known.contains("caller") ? ". A caller is written caller: user=alice." : "."));
                }
                if (field.getKey().equals("caller") && field.getValue() == null) {
                    return RateLimitEndpoint.badRequest(
                            "'caller' has no value.",
                            "Name one, or leave the field out to change the rule for everyone.");
                }
            }
            return invoker.invoke(context);
        };
    }
}
