package dev.ratelimit.bench;

import dev.ratelimit.Billing;
import dev.ratelimit.Statement;
import dev.ratelimit.testing.Jvm;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.time.Instant;
import java.util.Locale;
import org.springframework.util.Assert;

/** A node with a small heap and default settings serves many customers while Redis is down, and then books them. */
final class BillingOutage {
    private static final int CUSTOMERS = 100_000;

    private BillingOutage() {}

    static void run() throws IOException, InterruptedException {
        Process node = new ProcessBuilder(Jvm.java(), "-Xmx128m", "-cp", Jvm.classpath(), BillingOutage.class.getName())
                .inheritIO()
                .start();
        Assert.state(node.waitFor() == 0, "The node failed");
    }

    public static void main(String[] arguments) {
        try (RedisProcess redis = new RedisProcess("appendonly yes").start();
                Node node = Node.withRules(BillingCost.BILLED)
                        .redis(redis.url())
                        .set("ratelimit.store=redis", "ratelimit.timeout=100ms")
                        .plain()) {
            node.limiter().tryAcquire("r", "first", 0);
            double before = Footprints.heapMegabytes();
            redis.freeze();
            long startNanos = System.nanoTime();
            long served = Parallel.count(4, CUSTOMERS, i -> node.served(1, "r", Contender.apiKey(i)) == 1);
            double servingSeconds = (System.nanoTime() - startNanos) / 1e9;
            double during = Footprints.heapMegabytes();
            redis.thaw();
            Waits.until("Redis is back", () -> !node.isDegraded());
            startNanos = System.nanoTime();
            long billed = 0;
            for (int triesLeft = 20; billed < served && triesLeft > 0; triesLeft--) {
                billed = node.bean(Billing.class)
                        .statements("r", Instant.MIN, Instant.MAX)
                        .mapToLong(Statement::getUsed)
                        .sum();
            }
            double bookingSeconds = (System.nanoTime() - startNanos) / 1e9;
            Assert.state(served == CUSTOMERS && billed == served, served + " were served, and " + billed + " billed");
            System.out.printf(
                    Locale.ROOT,
                    "%nWith 128 MB, a node serves %,d customers alone in %.1f s, and books and exports them in %.1f s. Its heap holds %.1f MB before,"
                            + " %.1f MB in the outage and %.1f MB afterwards.%n",
                    CUSTOMERS,
                    servingSeconds,
                    bookingSeconds,
                    before,
                    during,
                    Footprints.heapMegabytes());
        }
    }
}
