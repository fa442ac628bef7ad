package dev.ratelimit.internal.region;

import java.time.Duration;
import java.util.Map;

/** Where regions leave reports for one another. It decides nothing, so it may lose or delay any of them. */
public interface Coordinator {
    record Posting(Duration age, String text) {}

    /** The last report of each region. */
    Map<String, Posting> read();

    void post(String region, String text, Duration life);
}
