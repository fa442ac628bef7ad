package dev.ratelimit.internal.servlet;

import dev.ratelimit.Decision;
import dev.ratelimit.Quota;
import dev.ratelimit.web.RejectionHandler;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.stream.Collectors;

/** The default body of a refusal. Written by hand, because Jackson's package differs between Boot 3 and 4. */
public final class ProblemBody implements RejectionHandler {

    @Override
    public void handle(HttpServletRequest request, HttpServletResponse response, Decision decision) throws IOException {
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
                + "\",\"status\":" + response.getStatus()
                + ",\"detail\":\"" + (unavailable ? "The rate limit can't be checked." : "The rate limit is exceeded.")
                + retry
                + "\",\"violated-policies\":[" + policies + "]}";
        byte[] body = json.getBytes(StandardCharsets.UTF_8);
        response.setContentType("application/problem+json");
        response.setContentLength(body.length);
        response.getOutputStream().write(body);
    }
}
