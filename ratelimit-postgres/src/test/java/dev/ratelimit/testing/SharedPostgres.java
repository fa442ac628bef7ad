package dev.ratelimit.testing;

import org.testcontainers.DockerClientFactory;
import org.testcontainers.containers.GenericContainer;
import org.testcontainers.containers.wait.strategy.Wait;

/** One PostgreSQL for the tests that don't harm it: a container if a Docker engine answers, else a process. */
public final class SharedPostgres {
    public static final Sql SQL = start();

    private SharedPostgres() {}

    private static Sql start() {
        if (!DockerClientFactory.instance().isDockerAvailable()) {
            return new PostgresProcess("fsync = off").start().sql();
        }
        GenericContainer<?> container = new GenericContainer<>("postgres:17")
                .withEnv("POSTGRES_HOST_AUTH_METHOD", "trust")
                .withExposedPorts(5432)
                // It starts once to make the database, and then for good.
                .waitingFor(Wait.forLogMessage(".*ready to accept connections.*", 2));
        container.start();
        return new Sql("jdbc:postgresql://" + container.getHost() + ":" + container.getFirstMappedPort()
                + "/postgres?user=postgres");
    }
}
