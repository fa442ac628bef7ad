package com.example.protocols;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Map;

record GraphQlChecks(Http http) {
    private String ask(String user, String query) {
        return http.post(user, "/graphql", Map.of("query", query, "variables", Map.of("size", 7)));
    }

    private static String cost(long requested, long actual) {
        return "\"cost\":{\"actual\":" + actual + ",\"requested\":" + requested + "}";
    }

    void all() {
        assertThat(ask("gil", "{ orders(first: 10) { id related(first: 5) { id } } }"))
                .contains(cost(60, 6));
        assertThat(
                        ask(
                                "gil",
                                "query($size: Int) { a: orders(first: $size) { ...F } b: orders(first: 1) { ...F } } fragment F on Order { related(first: 2) { id } }"))
                .contains(cost(24, 9));
        assertThat(ask("gil", "{ orders(first: 86) { id } }"))
                .as("85 are left")
                .contains("\"code\":\"RATE_LIMITED\"", "\"retryAfterSeconds\":", cost(86, 0));
        assertThat(ask("gil", "{ orders(first: 85) { id } }"))
                .contains(cost(85, 2))
                .doesNotContain("errors");
        assertThat(ask("pro-gil", "{ orders(first: 900) { id } }")).doesNotContain("errors");
        assertThat(ask("skipper", "{ orders(first: 10) { related(first: 5) { id @skip(if: true) } } }"))
                .contains(cost(60, 6));
        assertThat(ask("erased", "{ orders(first: 90) { id } lost { id } }")).contains(cost(91, 2));
        String huge =
                "{ orders(first: 2147483647) {" + " related(first: 2147483647) {".repeat(40) + " id " + "}".repeat(42);
        assertThat(ask("pro-gil", huge)).contains("RATE_LIMITED", "won't help").doesNotContain("retryAfterSeconds");

        for (String field : new String[] {"report", "forecast"}) {
            String query = "{ " + field + " orders(first: 1) { id } }";
            for (int i = 0; i < 5; i++) {
                assertThat(ask("pro-" + field, query)).contains("ready");
            }
            assertThat(ask("pro-" + field, query))
                    .contains(
                            "\"path\":[\"" + field + "\"]",
                            "\"code\":\"RATE_LIMITED\"",
                            "\"retryAfterSeconds\":17",
                            "\"orders\":[{\"id\":0}]");
            assertThat(ask("free-" + field, query)).contains("ready");
            assertThat(http.remaining("free-" + field)).isEqualTo("1");
        }
        assertThat(ask("gil", "{ invoice }")).contains("Our own words");
    }
}
