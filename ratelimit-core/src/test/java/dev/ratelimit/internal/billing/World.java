package dev.ratelimit.internal.billing;

import dev.ratelimit.internal.memory.MemoryBackend;
import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import java.util.PriorityQueue;
import java.util.SplittableRandom;

/** Time, chance and the store of one simulation. Everything runs on one thread, in the order of its time. */
final class World {
    static final long MILLI = 1_000;
    static final long SECOND = 1_000_000;
    static final long HOUR = 3600 * SECOND;

    private record Event(long atMicros, long order, Runnable work) {}

    final SplittableRandom random;
    final MemoryBackend store = new MemoryBackend(() -> this.now, 1_000);
    long now = Moment.microsOf(Instant.parse("2030-01-27T00:10:00Z"));

    private final PriorityQueue<Event> events =
            new PriorityQueue<>(Comparator.comparingLong(Event::atMicros).thenComparingLong(Event::order));
    private long scheduled;

    World(long seed) {
        this.random = new SplittableRandom(seed);
    }

    boolean oneIn(int times) {
        return random.nextInt(times) == 0;
    }

    <T> T anyOf(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }

    void after(long micros, Runnable work) {
        events.add(new Event(now + micros, scheduled++, work));
    }

    void runFor(long micros) {
        long end = now + micros;
        while (!events.isEmpty() && events.peek().atMicros() <= end) {
            Event next = events.poll();
            now = next.atMicros();
            next.work().run();
        }
        now = end;
    }

    /** Differs between two runs in which anything happened differently. */
    long trace() {
        return scheduled * 31 + now + random.nextLong();
    }
}
