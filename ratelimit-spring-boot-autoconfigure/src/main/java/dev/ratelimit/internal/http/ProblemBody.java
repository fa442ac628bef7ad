package dev.ratelimit.internal.http;

import dev.ratelimit.Decision;
import dev.ratelimit.Quota;
import java.nio.charset.StandardCharsets;
import java.util.stream.Collectors;
import org.springframework.http.HttpStatus;

/** The default body of a refusal. Written by hand, because Jackson's package differs between Boot 3 and 4. */
public final class ProblemBody {
    public static final String CONTENT_TYPE = "application/problem+json";

    private ProblemBody() {}

    static int statusOf(Decision decision) {
        return (decision.isUnavailable() ? HttpStatus.SERVICE_UNAVAILABLE : HttpStatus.TOO_MANY_REQUESTS).value();
    }

    public static byte[] of(Decision decision) {
        boolean unavailable = decision.isUnavailable();
        String retry = decision.getRetryAfter()
                .map(wait -> " Retry in " + QuotaHeaders.seconds(wait) + " s.")
                .orElse(" The request costs more than the limit allows, so it can never fit.");
        String policies = decision.getQuotas().stream()
                .filter(Quota::isViolated)
                .map(QuotaHeaders::quoted)
                .distinct()
                .collect(Collectors.joining(","));
        String json = "{\"type\":\"https://iana.org/assignments/http-problem-types#"
                + (unavailable ? "temporary-reduced-capacity" : "quota-exceeded")
                + "\",\"title\":\"" + (unavailable ? "Service Unavailable" : "Too Many Requests")
                + "\",\"status\":" + statusOf(decision)
                + ",\"detail\":\"" + (unavailable ? "The rate limit can't be checked." : "The rate limit is exceeded.")
                + retry
                + "\",\"violated-policies\":[" + policies + "]}";
        return json.getBytes(StandardCharsets.UTF_8);
    }
}
