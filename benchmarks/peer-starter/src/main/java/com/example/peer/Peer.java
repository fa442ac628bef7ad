package com.example.peer;

import java.io.IOException;
import java.io.OutputStream;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.core.env.Environment;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import redis.clients.jedis.JedisPool;
import redis.clients.jedis.JedisPoolConfig;

/** The benchmark's trivial endpoint behind Bucket4j's starter. It serves until its parent closes the pipe. */
@SpringBootApplication
@RestController
public class Peer {

    @GetMapping("/ping")
    String ping() {
        return "pong";
    }

    @Bean
    JedisPool pool(Environment environment) {
        JedisPoolConfig config = new JedisPoolConfig();
        config.setMaxTotal(64);
        config.setMaxIdle(64);
        config.setJmxEnabled(false);
        return new JedisPool(config, "127.0.0.1", environment.getRequiredProperty("redis.port", Integer.class));
    }

    public static void main(String[] arguments) throws IOException {
        try (ConfigurableApplicationContext context = SpringApplication.run(Peer.class, arguments)) {
            System.out.println("answer: " + context.getEnvironment().getProperty("local.server.port"));
            System.in.transferTo(OutputStream.nullOutputStream());
        }
    }
}
