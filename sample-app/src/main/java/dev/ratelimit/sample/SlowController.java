package dev.ratelimit.sample;

import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Stands in for a route behind a pool of four connections. It can answer 80 requests a second. */
@RestController
class SlowController {
    static final String PROTECTED_PATH = "/slow";
    // No rule matches this one, so a visitor can compare without the operator's right to disable a rule.
    static final String UNPROTECTED_PATH = "/unprotected/slow";
    private static final long QUERY_MILLIS = 50;

    private final Semaphore connections = new Semaphore(4, true);
    private final AtomicInteger running = new AtomicInteger();

    @GetMapping({PROTECTED_PATH, UNPROTECTED_PATH})
    String slow() throws InterruptedException {
        running.incrementAndGet();
        try {
            query();
            return "Done\n";
        } finally {
            running.decrementAndGet();
        }
    }

    private void query() throws InterruptedException {
        connections.acquire();
        try {
            Thread.sleep(QUERY_MILLIS);
        } finally {
            connections.release();
        }
    }

    /** The requests that hold a connection or wait for one. The rule's gauge sees none that pass it by. */
    int running() {
        return running.get();
    }
}
