package dev.ratelimit.internal.billing;

import dev.ratelimit.internal.memory.MemoryBackend;
import java.time.Instant;
import java.util.List;
import java.util.PriorityQueue;
import java.util.SplittableRandom;

/** Time, chance and the store of one simulation. Everything runs on one thread, in the order of its time. */
public final class World {
    public static final long MILLI = 1_000;
    public static final long SECOND = 1_000_000;
    public static final long HOUR = 3600 * SECOND;

    private static final long START = Moment.microsOf(Instant.parse("2030-01-27T00:10:00Z"));

    private record Event(long atMicros, long order, Runnable work) implements Comparable<Event> {
        @Override
        public int compareTo(Event other) {
            return atMicros != other.atMicros
                    ? Long.compare(atMicros, other.atMicros)
                    : Long.compare(order, other.order);
        }
    }

    public final SplittableRandom random;
    public final MemoryBackend store = new MemoryBackend(() -> this.now, 1_000);
    public long now = START;

    private final PriorityQueue<Event> events = new PriorityQueue<>();
    private long scheduled;

    public World(long seed) {
        this.random = new SplittableRandom(seed);
    }

    public boolean oneIn(int times) {
        return random.nextInt(times) == 0;
    }

    public <T> T anyOf(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }

    public void after(long micros, Runnable work) {
        events.add(new Event(now + micros, scheduled++, work));
    }

    public void runFor(long micros) {
        long end = now + micros;
        while (hasEventBy(end)) {
            runNext();
        }
    }

    /** If not, it is that time now. */
    private boolean hasEventBy(long end) {
        boolean has = !events.isEmpty() && events.peek().atMicros() <= end;
        now = has ? now : Math.max(now, end);
        return has;
    }

    /** Work that waits for something calls this meanwhile, so that the rest of the world goes on. */
    public void runNext() {
        takeNext().run();
    }

    private Runnable takeNext() {
        Event next = events.remove();
        now = next.atMicros();
        return next.work();
    }

    /** Differs between two runs in which anything happened differently. */
    public long trace() {
        return scheduled * 31 + now + random.nextLong();
    }
}
