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
import org.springframework.boot.actuate.endpoint.web.WebEndpointResponse;

/**
 * Refuses a field that Boot would drop. Without its {@code caller} a change would apply to everyone, and an export that was meant for one
 * customer would have them all.
 */
public final class KnownFields implements OperationInvokerAdvisor {

    // Spring Security reads these fields.
    private static final Set<String> NOT_OURS = Set.of("_csrf", "access_token");
    // One operation serves several of these, so its parameters don't say which belong to each.
    private static final Map<String, List<String>> BY_SELECTOR = Map.of(
            "top", List.of("window", "by"),
            "preview", List.of("window", "limit"),
            "statements", List.of("customer", "from", "to", "next"),
            "credit", List.of("customer", "id", "units", "expiresAt", "reason"),
            "adjustments", List.of("customer", "id", "units", "reason"),
            "override", List.of("caller"),
            "usage", List.of("caller"),
            "ban", List.of("caller"));

    @Override
    public OperationInvoker apply(
            EndpointId endpoint, OperationType type, OperationParameters parameters, OperationInvoker invoker) {
        Set<String> known = parameters.stream().map(OperationParameter::getName).collect(Collectors.toSet());
        // Reading the overview or a rule has always ignored further parameters.
        boolean isChecked = endpoint.equals(EndpointId.of(CallersEndpoint.ID))
                || endpoint.equals(EndpointId.of(RulesEndpoint.ID))
                || (endpoint.equals(EndpointId.of("ratelimit"))
                        && (type != OperationType.READ || known.contains("what")));
        List<String> optional = parameters.stream()
                .filter(parameter -> !parameter.isMandatory())
                .map(OperationParameter::getName)
                .toList();
        return !isChecked
                ? invoker
                : context -> {
                    List<String> ofSelector = BY_SELECTOR.get(
                            String.valueOf(context.getArguments().get("what")));
                    List<String> allowed = optional.stream()
                            .filter(name -> ofSelector == null || ofSelector.contains(name))
                            .toList();
                    for (Map.Entry<String, Object> field :
                            context.getArguments().entrySet()) {
                        String name = field.getKey();
                        if (optional.contains(name)
                                ? !allowed.contains(name)
                                : !known.contains(name) && !NOT_OURS.contains(name)) {
                            return refusal(
                                    Text.quote(name) + " is not a field.",
                                    "Use " + allowed
                                            + (allowed.contains("caller")
                                                    ? ". A caller is written caller: user=alice."
                                                    : "."),
                                    type == OperationType.READ && known.contains("from") && !known.contains("next"));
                        }
                        if (name.equals("caller") && field.getValue() == null) {
                            return refusal(
                                    "'caller' has no value.",
                                    "Name one, or leave the field out to change the rule for everyone.",
                                    false);
                        }
                    }
                    return invoker.invoke(context);
                };
    }

    private static Object refusal(String problem, String fix, boolean isExport) {
        return isExport
                ? Answers.text(problem + " " + fix, WebEndpointResponse.STATUS_BAD_REQUEST)
                : Answers.badRequest(problem, fix);
    }
}
