package dev.ratelimit.servlet;

import static org.assertj.core.api.Assertions.assertThat;

import com.jayway.jsonpath.JsonPath;
import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Node;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RequestMethod;
import org.springframework.web.bind.annotation.RestController;

class OpenApiTest {
    @RestController
    static class Endpoints {
        @GetMapping("/annotated")
        @RateLimited(limit = "1/s")
        public String annotated() {
            return "ok";
        }

        @RequestMapping(
                path = "/orders/{id}",
                method = {RequestMethod.GET, RequestMethod.POST})
        public String order(@PathVariable String id) {
            return id;
        }
    }

    @Test
    void limitedOperationsShowTheirRefusalAndHeaders() {
        try (Node node = Node.withRules(
                        "{r: {match: POST /orders/*, limit: 1/s}, quiet: {match: /**, limit: 1/s, mode: shadow}}")
                .set("springdoc.api-docs.enabled=true")
                .with(Endpoints.class)
                .web()) {
            String document = node.get("/v3/api-docs").body();
            for (String operation : List.of("$.paths./annotated.get", "$.paths['/orders/{id}'].post")) {
                assertThat(JsonPath.<Map<String, ?>>read(document, operation + ".responses.429.headers"))
                        .containsKeys("Retry-After", "X-RateLimit-Reset");
                assertThat(JsonPath.<Map<String, ?>>read(document, operation + ".responses.200.headers"))
                        .containsKey("X-RateLimit-Remaining");
            }
            assertThat(JsonPath.<Map<String, ?>>read(document, "$.paths['/orders/{id}'].get.responses"))
                    .containsOnlyKeys("200");
        }
    }

    @Test
    void eachRuleShowsWhatItReallyAnswers() {
        try (Node node = Node.withRules("""
            digits: {match: "POST /orders/{id:[0-9]+}", limit: 1/s, key: "header:Key", missing-key: refuse}
            load: {match: GET /orders/*, limit: adaptive}
            """)
                .set("springdoc.api-docs.enabled=true")
                .with(Endpoints.class)
                .web()) {
            String document = node.get("/v3/api-docs").body();
            assertThat(JsonPath.<Map<String, ?>>read(document, "$.paths['/orders/{id}'].post.responses"))
                    .containsOnlyKeys("200", "403", "429");
            assertThat(JsonPath.<Map<String, ?>>read(document, "$.paths['/orders/{id}'].get.responses"))
                    .containsOnlyKeys("200", "503");
        }
    }
}
