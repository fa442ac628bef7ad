package dev.ratelimit.internal.engine;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;

/** Holds a leaky bucket's requests until their turn. No caller may take more than half of the places. */
public final class WaitingRoom {

    private final Semaphore places;
    private final int placesPerCaller;
    private final Map<String, Integer> waiting = new ConcurrentHashMap<>();

    public WaitingRoom(int capacity) {
        this.places = new Semaphore(capacity);
        this.placesPerCaller = Math.max(1, capacity / 2);
    }

    /** Returns false if there was no place, or the thread was interrupted. */
    boolean waitOut(String caller, long delayMicros) {
        try {
            if (waiting.merge(caller, 1, Integer::sum) > placesPerCaller || !places.tryAcquire()) {
                return false;
            }
            try {
                TimeUnit.MICROSECONDS.sleep(delayMicros);
                return true;
            } finally {
                places.release();
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return false;
        } finally {
            waiting.computeIfPresent(caller, (key, count) -> count == 1 ? null : count - 1);
        }
    }
}
