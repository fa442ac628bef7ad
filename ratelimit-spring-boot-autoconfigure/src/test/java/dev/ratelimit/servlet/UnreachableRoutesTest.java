package dev.ratelimit.servlet;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Node;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

@ExtendWith(OutputCaptureExtension.class)
class UnreachableRoutesTest {
    @RestController
    static class Handlers {
        @GetMapping("/api/orders/{id}")
        void order() {}
    }

    @Test
    void aRouteThatCanNeverMatchIsWarnedOfWithItsFix(CapturedOutput output) {
        Node.withRules("""
                prefixed: {match: /shop/api/**, limit: 1/s}
                typo: {match: /api/order/*, limit: 1/s}
                shallow: {match: /api/*, limit: 1/s}
                verb: {match: POST /api/orders/*, limit: 1/s}
                fine: {match: [/**, /api/**, HEAD /api/orders/7, "/*/orders/{n}", /actuator/health, POST /login, /assets/**], key: ip, limit: 1/s}
                """)
                .set("server.servlet.context-path=/shop", "spring.web.resources.static-locations=classpath:/site/")
                .with(Handlers.class)
                .bareWeb()
                .close();
        assertThat(output.getAll().lines().filter(line -> line.contains("ratelimit.rules.")))
                .satisfiesExactlyInAnyOrder(
                        line -> assertThat(line).contains("prefixed.match", "context path", "Write '/api/**'"),
                        line -> assertThat(line).contains("typo.match", "fits no handler"),
                        line -> assertThat(line).contains("shallow.match", "write '/api/**'"),
                        line -> assertThat(line).contains("verb.match", "[GET /api/orders/{id}]"));
    }
}
