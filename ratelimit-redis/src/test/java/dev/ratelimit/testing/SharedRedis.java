package dev.ratelimit.testing;

import java.net.URL;
import org.testcontainers.DockerClientFactory;
import org.testcontainers.containers.GenericContainer;

/** One Redis for the tests that don't harm it: a container if a Docker engine answers, else a process. */
public final class SharedRedis {
    public static final String URL = start();
    public static final RedisCli CLI = new RedisCli(URL);

    private SharedRedis() {}

    private static String start() {
        if (System.getenv(RedisProcess.BINARY_VARIABLE) != null
                || !DockerClientFactory.instance().isDockerAvailable()) {
            RedisProcess process = new RedisProcess("appendonly yes", "appendfsync no").start();
            Runtime.getRuntime().addShutdownHook(new Thread(process::close));
            return process.url();
        }
        GenericContainer<?> container = new GenericContainer<>("redis:7")
                .withCommand("redis-server", "--appendonly", "yes", "--appendfsync", "no")
                .withExposedPorts(6379);
        container.start();
        return "redis://" + container.getHost() + ":" + container.getFirstMappedPort();
    }
}
