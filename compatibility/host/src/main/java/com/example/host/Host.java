package com.example.host;

import java.io.IOException;
import java.net.CookieManager;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.cache.annotation.EnableCaching;
import org.springframework.context.ConfigurableApplicationContext;

/** Starts, writes its beans and its answers to the file that its first argument names, and ends. */
@SpringBootApplication
@EnableCaching
public class Host {
    public static void main(String[] arguments) throws IOException, InterruptedException {
        try (ConfigurableApplicationContext context = SpringApplication.run(Host.class, arguments)) {
            List<String> report = new ArrayList<>();
            for (String name : context.getBeanDefinitionNames()) {
                report.add("bean " + name + " "
                        + String.valueOf(context.getType(name)).replaceAll("\\$(\\$|Proxy).*", ""));
            }
            HttpClient client =
                    HttpClient.newBuilder().cookieHandler(new CookieManager()).build();
            for (String password : List.of("wrong", "made-up")) {
                for (String path : List.of(
                        "/pet", "/pet", "/count", "/count", "/visits", "/visits", "/missing", "/actuator/health")) {
                    HttpResponse<String> response = client.send(
                            HttpRequest.newBuilder(URI.create("http://127.0.0.1:"
                                            + context.getEnvironment().getProperty("local.server.port") + path))
                                    .header(
                                            "Authorization",
                                            "Basic "
                                                    + Base64.getEncoder()
                                                            .encodeToString(("vet:" + password)
                                                                    .getBytes(StandardCharsets.UTF_8)))
                                    .build(),
                            HttpResponse.BodyHandlers.ofString());
                    List<String> headers = response.headers().map().keySet().stream()
                            .filter(name -> !name.startsWith("x-ratelimit-"))
                            .toList();
                    String body = response.body().replaceAll("\"timestamp\":\"[^\"]*\"|\"rateLimit\":\\{[^}]*},?", "");
                    report.add("answer " + path + " " + response.statusCode() + " " + headers + " " + body);
                }
            }
            Files.write(Path.of(arguments[0]), report);
        }
    }
}
