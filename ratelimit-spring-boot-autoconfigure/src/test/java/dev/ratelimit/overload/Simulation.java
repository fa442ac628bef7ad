package dev.ratelimit.overload;

import dev.ratelimit.internal.adaptive.AdaptivePool;
import dev.ratelimit.internal.store.Member;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.NavigableMap;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.DoubleToIntFunction;
import java.util.function.DoubleUnaryOperator;
import java.util.function.ToDoubleBiFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A service on a clock of its own. Arrivals are open-loop: they come at random whatever the answers are. The service has
 * some workers and a queue in front of them, as a connection pool has, unless its calls take turns.
 */
final class Simulation {
    static final long SECOND = 1_000_000;

    /** Calls of one kind, at a rate that may change with the time in seconds. */
    record Traffic(@Nullable Member member, DoubleUnaryOperator perSecond) {}

    /** One call. Its latency is negative if it was shed. */
    record Call(int traffic, long atMicros, long latencyMicros) {
        boolean isGood() {
            return latencyMicros >= 0 && latencyMicros <= SECOND;
        }
    }

    private record Work(long micros, Runnable done) {}

    private record Event(long atMicros, Runnable action) {}

    private final Random random;
    private final Queue<Event> events = new PriorityQueue<>(Comparator.comparingLong(Event::atMicros));
    private final Queue<Work> queue = new ArrayDeque<>();
    private final List<Call> calls = new ArrayList<>();
    private final NavigableMap<Long, Integer> limits = new TreeMap<>();
    private final AdaptivePool pool;
    private final DoubleToIntFunction workers;
    private final ToDoubleBiFunction<Random, Double> workMillis;
    private long turnMicros = Long.MAX_VALUE;
    private long now;
    private int busy;

    /** With equal bounds the limit is a fixed one. The two functions are given the time in seconds. */
    Simulation(
            long seed, int min, int max, DoubleToIntFunction workers, ToDoubleBiFunction<Random, Double> workMillis) {
        this.random = new Random(seed);
        this.pool = new AdaptivePool(min, max, () -> now);
        this.workers = workers;
        this.workMillis = workMillis;
    }

    /** Its workers are processors, on which all calls advance together, a few milliseconds at a time. */
    Simulation takingTurns() {
        turnMicros = 3000;
        return this;
    }

    private double seconds() {
        return now / (double) SECOND;
    }

    Simulation run(int seconds, Traffic... traffic) {
        IntStream.range(0, traffic.length).forEach(kind -> arriveLater(kind, traffic[kind], seconds));
        for (Event event; (event = events.poll()) != null; ) {
            now = event.atMicros();
            event.action().run();
            limits.put(now - now % (SECOND / 10), pool.limit());
        }
        return this;
    }

    private void arriveLater(int kind, Traffic traffic, int untilSeconds) {
        long at = now
                + (long)
                        (random.nextExponential() * SECOND / traffic.perSecond().applyAsDouble(seconds()));
        if (at < untilSeconds * SECOND) {
            events.add(new Event(at, () -> {
                arrive(kind, traffic.member());
                arriveLater(kind, traffic, untilSeconds);
            }));
        }
    }

    private void arrive(int kind, @Nullable Member member) {
        long arrived = now;
        if (!pool.tryAcquire(member != null && member.id() < 0 ? new Member(random.nextInt(), 1, 0) : member)) {
            calls.add(new Call(kind, arrived, -1));
            return;
        }
        queue.add(new Work((long) (1000 * workMillis.applyAsDouble(random, seconds())), () -> {
            calls.add(new Call(kind, arrived, now - arrived));
            pool.release(arrived);
        }));
        startWork();
    }

    private void startWork() {
        while (!queue.isEmpty() && busy < workers.applyAsInt(seconds())) {
            busy++;
            Work work = queue.remove();
            events.add(new Event(now + Math.min(turnMicros, work.micros()), () -> {
                if (work.micros() > turnMicros) {
                    queue.add(new Work(work.micros() - turnMicros, work.done()));
                } else {
                    work.done().run();
                }
                busy--;
                startWork();
            }));
        }
    }

    private Stream<Call> calls(double from, double to) {
        return calls.stream().filter(call -> call.atMicros() >= from * SECOND && call.atMicros() < to * SECOND);
    }

    double goodput(double from, double to) {
        return (double) calls(from, to).filter(Call::isGood).count() / (to - from);
    }

    double goodput(int traffic, double from, double to) {
        return (double) calls(from, to)
                        .filter(call -> call.traffic() == traffic && call.isGood())
                        .count()
                / (to - from);
    }

    double servedPart(int traffic, double from, double to) {
        return calls(from, to)
                .filter(call -> call.traffic() == traffic)
                .mapToInt(call -> call.latencyMicros() >= 0 ? 1 : 0)
                .average()
                .orElseThrow();
    }

    double latencyMillis(double quantile, double from, double to) {
        long[] sorted = calls(from, to)
                .mapToLong(Call::latencyMicros)
                .filter(latency -> latency >= 0)
                .sorted()
                .toArray();
        return (double) sorted[(int) (quantile * sorted.length)] / 1000;
    }

    double meanLimit(double from, double to) {
        return limits.subMap((long) (from * SECOND), (long) (to * SECOND)).values().stream()
                .mapToInt(Integer::intValue)
                .average()
                .orElseThrow();
    }

    AdaptivePool pool() {
        return pool;
    }
}
