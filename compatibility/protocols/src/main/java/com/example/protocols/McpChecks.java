package com.example.protocols;

import static org.assertj.core.api.Assertions.assertThat;

import io.modelcontextprotocol.client.McpClient;
import io.modelcontextprotocol.client.McpSyncClient;
import io.modelcontextprotocol.client.transport.HttpClientStreamableHttpTransport;
import io.modelcontextprotocol.spec.McpSchema;
import java.util.Map;

record McpChecks(Http http) {
    private String call(String user, String tool) {
        try (McpSyncClient client = McpClient.sync(HttpClientStreamableHttpTransport.builder(http.url())
                        .httpRequestCustomizer((request, method, uri, body, context) ->
                                request.header("Authorization", Http.credentials(user)))
                        .build())
                .build()) {
            client.initialize();
            McpSchema.CallToolResult result = client.callTool(new McpSchema.CallToolRequest(tool, Map.of()));
            return (Boolean.TRUE.equals(result.isError()) ? "error: " : "")
                    + ((McpSchema.TextContent) result.content().get(0)).text();
        }
    }

    void all() {
        assertThat(call("max", "search")).isEqualTo("found");
        assertThat(call("max", "search")).isEqualTo("found");
        assertThat(call("max", "search")).startsWith("error: ").containsPattern("Retry in \\d+ s");
        assertThat(call("mia", "search")).isEqualTo("found");
        assertThat(call("max", "count")).isEqualTo("counted");
        assertThat(call("pro-max", "count")).isEqualTo("counted");
        assertThat(http.remaining("pro-max")).isEqualTo("3");
    }
}
