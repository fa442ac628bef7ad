package dev.ratelimit.actuate;

import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.NodeBuilder;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.stream.Stream;

/** Calls the limiter's endpoints. JSON is written with single quotes. */
record Operator(Http http, List<String> headers) {

    static final String RULES = "/actuator/ratelimit";
    static final String CALLERS = "/actuator/ratelimitcallers";

    static NodeBuilder admittedTo(NodeBuilder builder) {
        return builder.set(
                "management.endpoints.web.exposure.include=*",
                "management.endpoint.ratelimit.access=unrestricted",
                "management.endpoint.ratelimitrules.access=unrestricted",
                "management.endpoint.ratelimitcallers.access=unrestricted");
    }

    Http.Reply send(String method, String path, String json) {
        return http.send(
                method,
                path,
                json.replace('\'', '"'),
                Stream.concat(headers.stream(), Stream.of("Content-Type", "application/json"))
                        .toArray(String[]::new));
    }

    Http.Reply order(String action, String caller) {
        return send("POST", CALLERS, "{'action': '" + action + "', 'caller': '" + caller + "'}");
    }

    Http.Reply lift(String caller) {
        return send("DELETE", CALLERS + "?caller=" + URLEncoder.encode(caller, StandardCharsets.UTF_8), "");
    }

    Http.Reply override(String rule, String json) {
        return send("POST", RULES + "/" + rule, json);
    }
}
