package dev.ratelimit.sample;

import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import jakarta.servlet.http.HttpServletRequest;
import java.net.http.HttpClient;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.DeleteMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.PutMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/** Floods for the page, since a browser sends only six requests at once. It floods this node alone. */
@RestController
class FloodController implements AutoCloseable {
    private final HttpClient client =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private final ScheduledExecutorService sender = Executors.newSingleThreadScheduledExecutor();
    private final ObjectProvider<MeterRegistry> meters;
    private final SlowController route;
    private @Nullable Flood latest;

    /** The limit is null while the rule has none. */
    record Progress(
            String id,
            boolean ended,
            Customer.Tally noisy,
            Customer.Tally quiet,
            @Nullable Integer limit,
            int running) {}

    FloodController(ObjectProvider<MeterRegistry> meters, SlowController route) {
        this.meters = meters;
        this.route = route;
    }

    /** Answers 409 until the last flood has ended, since its queue would count against the new one. */
    @PostMapping("/flood")
    synchronized ResponseEntity<Progress> start(@RequestParam boolean protection, HttpServletRequest page) {
        if (latest != null && !latest.hasEnded()) {
            return ResponseEntity.status(HttpStatus.CONFLICT).build();
        }
        String path = protection ? SlowController.PROTECTED_PATH : SlowController.UNPROTECTED_PATH;
        latest = new Flood(client, sender, "http://127.0.0.1:" + page.getLocalPort() + path);
        return renew(latest.id);
    }

    @PutMapping("/flood/{id}")
    ResponseEntity<Progress> renew(@PathVariable String id) {
        return progressAfter(Flood::renew, id);
    }

    @DeleteMapping("/flood/{id}")
    ResponseEntity<Progress> stop(@PathVariable String id) {
        return progressAfter(Flood::stop, id);
    }

    private synchronized ResponseEntity<Progress> progressAfter(Consumer<Flood> order, String id) {
        Flood flood = latest;
        if (flood == null || !flood.id.equals(id)) {
            return ResponseEntity.notFound().build();
        }
        order.accept(flood);
        return ResponseEntity.ok(
                new Progress(id, flood.hasEnded(), flood.noisy.tally(), flood.quiet.tally(), limit(), route.running()));
    }

    private @Nullable Integer limit() {
        Gauge gauge = meters.getObject()
                .find("ratelimit.adaptive.limit")
                .tag("rule", "overload")
                .gauge();
        double limit = gauge == null ? Double.NaN : gauge.value();
        return Double.isNaN(limit) ? null : (int) limit;
    }

    @Override
    public void close() {
        sender.shutdownNow();
    }
}
