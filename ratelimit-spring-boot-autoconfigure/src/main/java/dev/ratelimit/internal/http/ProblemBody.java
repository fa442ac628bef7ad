package dev.ratelimit.internal.http;

import dev.ratelimit.Decision;
import dev.ratelimit.Quota;
import dev.ratelimit.internal.engine.VerdictView;
import dev.ratelimit.internal.origin.Refusals;
import dev.ratelimit.internal.store.CounterBucket;
import dev.ratelimit.internal.store.Verdict;
import java.nio.charset.StandardCharsets;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import org.springframework.http.HttpStatus;

/** The default body of a refusal. Written by hand, because Jackson's package differs between Boot 3 and 4. */
public final class ProblemBody {
    public static final String CONTENT_TYPE = "application/problem+json";

    private static final String TYPES = "https://iana.org/assignments/http-problem-types#";
    private static final Pattern NOT_PLAIN_JSON = Pattern.compile("[\"\\\\\\p{Cc}]");

    private ProblemBody() {}

    public static HttpStatus statusOf(Decision decision) {
        return statusOf(decision.getReason());
    }

    private static HttpStatus statusOf(Decision.Reason reason) {
        return switch (reason) {
            case UNAVAILABLE, OVERLOADED -> HttpStatus.SERVICE_UNAVAILABLE;
            case MISSING_KEY -> HttpStatus.FORBIDDEN;
            default -> HttpStatus.TOO_MANY_REQUESTS;
        };
    }

    private static String detailOf(Decision decision, Decision.Reason reason) {
        String retry = decision.getRetryAfter()
                .map(wait -> " Retry in " + Refusals.seconds(wait) + " s.")
                .orElseGet(() -> isBlock(decision)
                        ? " It is zero, so no request is allowed."
                        : " " + explainTooCostly(decision));
        return switch (reason) {
            case UNAVAILABLE -> "The rate limit can't be checked." + retry;
            case OVERLOADED -> "The service is overloaded." + retry;
            case MISSING_KEY -> "The request has no value for " + missingKeyOf(decision) + ".";
            default -> "The rate limit is exceeded." + retry;
        };
    }

    private static boolean isBlock(Decision decision) {
        return decision instanceof VerdictView view
                && view.blocked().stream().anyMatch(claim -> claim.budget().isBlock());
    }

    private static String explainTooCostly(Decision decision) {
        List<Verdict> verdicts = decision instanceof VerdictView view ? view.verdicts() : List.of();
        return verdicts.stream()
                .filter(verdict -> verdict.blocks() && verdict.isRefusedByCounter())
                .map(verdict -> ((CounterBucket)
                                verdict.limits().get(verdict.claim().budget().counterAt()))
                        .explainTooCostly())
                .findFirst()
                .orElse("The request costs more than the limit allows, so it can never fit.");
    }

    private static String missingKeyOf(Decision decision) {
        String part =
                decision instanceof VerdictView view ? view.blocked().get(0).missingKey() : null;
        return part == null ? "its key" : NOT_PLAIN_JSON.matcher(part).replaceAll("_");
    }

    public static byte[] of(Decision decision) {
        Decision.Reason reason = decision.getReason();
        HttpStatus status = statusOf(reason);
        String type = switch (status) {
            case SERVICE_UNAVAILABLE -> TYPES + "temporary-reduced-capacity";
            case TOO_MANY_REQUESTS -> TYPES + "quota-exceeded";
            default -> "about:blank";
        };
        Set<String> policies = new LinkedHashSet<>();
        for (Quota quota : decision.getQuotas()) {
            if (quota.isViolated()) {
                policies.add(QuotaHeaders.quoted(quota));
            }
        }
        String json = "{\"type\":\"" + type + "\",\"title\":\"" + status.getReasonPhrase() + "\",\"status\":"
                + status.value() + ",\"detail\":\"" + detailOf(decision, reason) + "\",\"violated-policies\":["
                + String.join(",", policies) + "]}";
        return json.getBytes(StandardCharsets.UTF_8);
    }
}
