package dev.ratelimit.sample;

import java.util.concurrent.Semaphore;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Stands in for a route behind a pool of four connections. It can answer 80 requests a second. */
@RestController
class SlowController {
    private static final long QUERY_MILLIS = 50;

    private final Semaphore connections = new Semaphore(4, true);

    @GetMapping("/slow")
    String slow() throws InterruptedException {
        connections.acquire();
        try {
            Thread.sleep(QUERY_MILLIS);
            return "Done\n";
        } finally {
            connections.release();
        }
    }
}
