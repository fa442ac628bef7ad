package dev.ratelimit.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.SharedPostgres;
import dev.ratelimit.testing.SharedRedis;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Configuration;

/** Each case runs in a JVM of its own, since a filtering class loader would still let our classes link. */
@Tag("tools")
class MissingLibrariesTest {
    private static final String ON_JETTY = "tomcat-embed-(core|websocket)|boot-tomcat";

    @Configuration(proxyBeanMethods = false)
    @EnableAutoConfiguration
    static class Application {
        @RateLimited("r")
        public void call() {}

        public static void main(String[] arguments) {
            try (ConfigurableApplicationContext context = SpringApplication.run(Application.class, arguments)) {
                context.getBean(Application.class).call();
                context.getBean(Application.class).call();
            }
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "actuator|health|micrometer-(core|metrics|observation-test)|starter-micrometer|boot-micrometer",
                "security",
                "context-propagation|websocket",
                ON_JETTY,
                "tomcat|spring-web|boot-web|servlet|boot-http|security",
                "lettuce",
                "postgres|Hikari|boot-sql"
            })
    void startsAndLimitsWithout(String jars, @TempDir Path directory) throws IOException, InterruptedException {
        assertThat(outputWithout(jars, "auto", directory))
                .contains("Started ", "Rate limit exceeded: [r]")
                .doesNotContain("degraded");
    }

    @Test
    void postgresNeedsItsModuleButNoPool(@TempDir Path directory) throws IOException, InterruptedException {
        assertThat(outputWithout("postgres", "postgres", directory))
                .contains("Add the dependency dev.ratelimit:ratelimit-postgres");
        assertThat(outputWithout("Hikari|boot-sql", "postgres", directory))
                .contains("Started ", "Rate limit exceeded: [r]")
                .doesNotContain("degraded");
    }

    private static String outputWithout(String jars, String store, Path directory)
            throws IOException, InterruptedException {
        String classpath = Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
                .filter(entry -> !Path.of(entry.replace("/target/classes", ".jar"))
                        .getFileName()
                        .toString()
                        .matches(".*(springdoc|cloud|" + (jars.equals(ON_JETTY) ? "" : "jetty|") + jars + ").*\\.jar"))
                .collect(Collectors.joining(File.pathSeparator));
        Path output = directory.resolve("output");
        Process process = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-XX:TieredStopAtLevel=1",
                        "-cp",
                        classpath,
                        Application.class.getName(),
                        "--server.port=0",
                        "--server.address=127.0.0.1",
                        "--ratelimit.rules.r.limit=1/day",
                        "--ratelimit.rules.r.match=/a",
                        "--ratelimit.timeout=20s",
                        "--ratelimit.store=" + store,
                        "--spring.datasource.url=" + SharedPostgres.SQL.url(),
                        "--ratelimit.namespace=" + UUID.randomUUID(),
                        "--spring.data.redis.url=" + SharedRedis.URL)
                .redirectErrorStream(true)
                .redirectOutput(output.toFile())
                .start();
        try {
            assertThat(process.waitFor(90, TimeUnit.SECONDS))
                    .as("the JVM ends by itself")
                    .isTrue();
            return Files.readString(output);
        } finally {
            process.destroyForcibly();
        }
    }
}
