package dev.ratelimit.internal.background;

/** Tells background work whether the node is serving, so that an idle one can ask Redis less. */
public final class Activity {
    private volatile boolean busy;

    /** Reads first, so that busy threads don't fight over the cache line. */
    public void note() {
        if (!busy) {
            busy = true;
        }
    }

    public boolean wasBusy() {
        boolean was = busy;
        busy = false;
        return was;
    }
}
