package dev.ratelimit.sample;

import jakarta.servlet.http.HttpServletRequest;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.client.RestClient;

/** Tells the sample's page of the rules. The limiter's endpoint also names customers, so this asks it as an operator and passes on three fields. */
@RestController
class RulesController {
    private final RestClient client = RestClient.create();

    record Rule(String algorithm, List<String> match, String mode) {}

    record Overview(Map<String, Rule> rules) {}

    @GetMapping("/rules")
    @Nullable
    Overview rules(HttpServletRequest page) {
        return client.get()
                .uri("http://127.0.0.1:{port}/actuator/ratelimit", page.getLocalPort())
                .header("X-API-Key", "operator-key")
                .retrieve()
                .body(Overview.class);
    }
}
