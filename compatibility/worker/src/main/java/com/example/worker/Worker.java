package com.example.worker;

import dev.ratelimit.Attempt;
import dev.ratelimit.RateLimited;
import dev.ratelimit.RateLimiter;
import java.util.List;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.util.Assert;
import org.springframework.util.ClassUtils;
import reactor.core.publisher.Mono;

/** Has no web server. It checks itself, and ends. */
@SpringBootApplication
public class Worker {

    @RateLimited(value = "partner", maxWait = "10s")
    public String call() {
        return "called";
    }

    @RateLimited(limit = "1/day", fallback = "skip")
    public Mono<String> send() {
        return Mono.just("sent");
    }

    Mono<String> skip() {
        return Mono.just("skipped");
    }

    public static void main(String[] arguments) {
        try (ConfigurableApplicationContext context = SpringApplication.run(Worker.class, arguments)) {
            Assert.state(
                    !ClassUtils.isPresent("org.springframework.web.server.WebFilter", null)
                            && !ClassUtils.isPresent("jakarta.servlet.Filter", null),
                    "The starter brought a web stack");
            Worker worker = context.getBean(Worker.class);
            Attempt job = context.getBean(RateLimiter.class).attempt("jobs").caller("claim:org", "acme");
            List<Object> seen = List.of(
                    job.cost(2).acquire().getReason(),
                    job.acquireAsync().join().getReason(),
                    job.peek().isApproximate(),
                    worker.call(),
                    worker.call(),
                    worker.send().repeat(1).collectList().block());
            Assert.state(
                    seen.toString().equals("[ALLOWED, LIMIT, false, called, called, [sent, skipped]]"),
                    seen.toString());
        }
    }
}
