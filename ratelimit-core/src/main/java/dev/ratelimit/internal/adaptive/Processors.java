package dev.ratelimit.internal.adaptive;

import java.util.Set;

/** What the machine says of its CPU. */
public interface Processors {
    int count();

    /**
     * How many threads have a processor or wait for one, of those that calls came in on and those that they hand their
     * work to.
     */
    int computing(Set<Long> entryThreadIds);
}
