package com.example.protocols;

import java.util.Map;
import org.springframework.context.ApplicationContext;
import org.springframework.http.HttpHeaders;
import org.springframework.http.MediaType;
import org.springframework.web.client.RestClient;

record Http(int port) {
    private static final RestClient CLIENT = RestClient.create();

    Http(ApplicationContext context) {
        this(context.getEnvironment().getRequiredProperty("local.server.port", Integer.class));
    }

    static String credentials(String user) {
        return "Basic " + HttpHeaders.encodeBasicAuth(user, Logins.PASSWORD, null);
    }

    String url() {
        return "http://127.0.0.1:" + port;
    }

    /** What the shared quota has left after one more request. */
    String remaining(String user) {
        return CLIENT.get()
                .uri(url() + "/api/orders")
                .header(HttpHeaders.AUTHORIZATION, credentials(user))
                .exchange((request, response) -> response.getHeaders().getFirst("X-RateLimit-Remaining"));
    }

    String post(String user, String path, Map<String, ?> body) {
        return CLIENT.post()
                .uri(url() + path)
                .header(HttpHeaders.AUTHORIZATION, credentials(user))
                .contentType(MediaType.APPLICATION_JSON)
                .body(body)
                .retrieve()
                .body(String.class);
    }
}
