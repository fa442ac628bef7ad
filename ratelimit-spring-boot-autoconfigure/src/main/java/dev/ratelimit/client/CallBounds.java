package dev.ratelimit.client;

import java.time.Duration;
import org.springframework.util.Assert;

/** How often an outgoing call may be sent, and how long it may wait in all. */
record CallBounds(int maxTries, Duration maxWait) {
    static final CallBounds DEFAULT = new CallBounds(4, Duration.ofSeconds(30));

    /** Both kinds of client count against this one bucket of their rule. */
    static final String KEY = "outgoing";

    CallBounds {
        Assert.isTrue(maxTries >= 1, () -> "maxTries must be at least 1, but was " + maxTries);
        Assert.isTrue(!maxWait.isNegative(), () -> "maxWait can't be negative, but was " + maxWait);
    }
}
