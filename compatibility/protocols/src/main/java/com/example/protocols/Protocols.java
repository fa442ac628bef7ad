package com.example.protocols;

import static org.assertj.core.api.Assertions.assertThat;

import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.classic.spi.ThrowableProxyUtil;
import ch.qos.logback.core.read.ListAppender;
import dev.ratelimit.PrincipalKeyResolver;
import java.util.Objects;
import java.util.UUID;
import java.util.stream.Stream;
import org.slf4j.LoggerFactory;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.util.function.ThrowingConsumer;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Speaks every protocol, checks each with its real client, and ends. A name that starts with "pro" has that plan. */
@SpringBootApplication
@RestController
public class Protocols {
    @Bean
    PrincipalKeyResolver planOf() {
        return principal -> principal.getName().startsWith("pro") ? "pro" : "free";
    }

    @GetMapping("/api/orders")
    String orders() {
        return "orders";
    }

    private static void run(
            String[] arguments, ThrowingConsumer<ConfigurableApplicationContext> checks, String... settings) {
        String[] all = Stream.of(arguments, settings, new String[] {"--ratelimit.namespace=" + UUID.randomUUID()})
                .flatMap(Stream::of)
                .toArray(String[]::new);
        try (ConfigurableApplicationContext context = new SpringApplicationBuilder(Protocols.class).run(all)) {
            ListAppender<ILoggingEvent> log = new ListAppender<>();
            log.start();
            ((Logger) LoggerFactory.getLogger(Logger.ROOT_LOGGER_NAME)).addAppender(log);
            checks.accept(context);
            log.stop();
            assertThat(log.list.stream()
                            .map(ILoggingEvent::getThrowableProxy)
                            .filter(Objects::nonNull)
                            .map(ThrowableProxyUtil::asString))
                    .as("stack traces")
                    .noneMatch(trace -> trace.contains("Rate limit"));
        }
    }

    public static void main(String[] arguments) {
        // The broker and the clients leave threads behind, which would keep a failed run alive.
        Thread.currentThread().setUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            System.exit(1);
        });
        run(arguments, context -> {
            Http http = new Http(context);
            GrpcChecks.onItsOwnPort(context, http);
            new GraphQlChecks(http).all();
            new StompChecks(http).all();
            new McpChecks(http).all();
        });
        run(
                arguments,
                context -> GrpcChecks.throughTheServlet(context, new Http(context)),
                "--spring.grpc.server.servlet.enabled=true");
        run(
                arguments,
                context -> new GraphQlChecks(new Http(context)).all(),
                "--spring.main.web-application-type=reactive",
                "--spring.ai.mcp.server.enabled=false",
                "--spring.grpc.server.enabled=false");
        KafkaChecks.withBroker(broker -> run(
                arguments,
                context -> new KafkaChecks(context, broker).all(),
                "--spring.profiles.active=kafka",
                "--spring.kafka.bootstrap-servers=" + broker.getBrokersAsString(),
                "--spring.main.web-application-type=none",
                "--spring.ai.mcp.server.enabled=false",
                "--spring.grpc.server.enabled=false"));
        System.exit(0);
    }
}
