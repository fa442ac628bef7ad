package dev.ratelimit.internal.adaptive;

import dev.ratelimit.internal.store.Member;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.Random;
import java.util.Set;
import java.util.function.DoubleToIntFunction;
import java.util.function.DoubleUnaryOperator;
import java.util.function.Predicate;
import java.util.function.ToDoubleBiFunction;
import org.jspecify.annotations.Nullable;

/** A service on a clock of its own. Calls come at random, whatever the answers are. */
final class Simulation implements Processors {
    private static final double SECOND = 1_000_000;

    /** What the service's workers are. */
    enum Kind {
        /** Connections, for which calls stand in line. */
        POOL,
        /** Processors, on which all calls advance together. */
        CPU,
        /** The same, for calls whose threads the limit can't see. */
        UNSEEN_CPU
    }

    /**
     * Calls of one kind. Both functions are given the time in seconds.
     *
     * @param member with a negative id, each call is a new caller's
     * @param together how many come at once, as for a page
     * @param needsWorker false for calls that only take their time
     */
    record Traffic(
            String route,
            @Nullable Member member,
            DoubleUnaryOperator perSecond,
            ToDoubleBiFunction<Random, Double> seconds,
            int together,
            boolean needsWorker) {

        Traffic(String route, DoubleUnaryOperator perSecond, ToDoubleBiFunction<Random, Double> seconds) {
            this(route, null, perSecond, seconds, 1, true);
        }

        Traffic of(Member caller) {
            return new Traffic(route, caller, perSecond, seconds, together, needsWorker);
        }

        Traffic inBurstsOf(int calls) {
            return new Traffic(route, member, perSecond, seconds, calls, needsWorker);
        }

        Traffic withoutWorker() {
            return new Traffic(route, member, perSecond, seconds, together, false);
        }
    }

    /** One call, with all times in seconds. It took a negative time if it was shed. */
    record Call(Traffic traffic, double at, double own, double took) {
        boolean wasShed() {
            return took < 0;
        }
    }

    private record Event(double at, Runnable action) {}

    private final Random random;
    private final Kind kind;
    private final DoubleToIntFunction workers;
    private final AdaptivePool pool;
    private final Queue<Event> events = new PriorityQueue<>(Comparator.comparingDouble(Event::at));
    private final Queue<Event> line = new ArrayDeque<>();
    // By the progress at which each is done.
    private final Queue<Event> onProcessors = new PriorityQueue<>(Comparator.comparingDouble(Event::at));
    private final List<Call> calls = new ArrayList<>();
    private double now;
    private double progress;
    private int busy;
    private long lastId;

    /** With equal bounds the limit is a fixed one. */
    Simulation(long seed, Kind kind, DoubleToIntFunction workers, int min, int max) {
        this.random = new Random(seed);
        this.kind = kind;
        this.workers = workers;
        this.pool = new AdaptivePool("r", min, max, () -> (long) (now * SECOND), this);
    }

    @Override
    public int count() {
        return kind == Kind.POOL ? 2 : workers.applyAsInt(0);
    }

    /** Each call has a thread of its own, whose id is odd if it computes. */
    @Override
    public int computing(Set<Long> threadIds) {
        int computing = 0;
        for (long id : threadIds) {
            computing += (int) (id % 2);
        }
        return computing;
    }

    Simulation run(double seconds, List<Traffic> traffic) {
        traffic.forEach(each -> arriveLater(each, seconds));
        while (!events.isEmpty() || !onProcessors.isEmpty()) {
            double speed = Math.min(1, workers.applyAsInt(now) / (double) onProcessors.size());
            double doneAt = onProcessors.isEmpty()
                    ? Double.POSITIVE_INFINITY
                    : now + (onProcessors.element().at() - progress) / speed;
            boolean done = events.isEmpty() || doneAt <= events.element().at();
            double next = done ? doneAt : events.element().at();
            progress += (next - now) * speed;
            now = next;
            (done ? onProcessors : events).remove().action().run();
        }
        return this;
    }

    /** It looks again each second, in case the rate has changed. */
    private void arriveLater(Traffic traffic, double untilSeconds) {
        double gap = random.nextExponential()
                * traffic.together()
                / traffic.perSecond().applyAsDouble(now);
        double look = Math.floor(now) + 1;
        boolean comes = now + gap < look;
        if (now < untilSeconds) {
            events.add(new Event(comes ? now + gap : look, () -> {
                for (int i = 0; comes && i < traffic.together(); i++) {
                    arrive(traffic);
                }
                arriveLater(traffic, untilSeconds);
            }));
        }
    }

    private void arrive(Traffic traffic) {
        long id = ++lastId;
        double at = now;
        double own = traffic.seconds().applyAsDouble(random, now);
        Member member = traffic.member();
        long threadId = 2 * id + (kind == Kind.CPU && traffic.needsWorker() ? 1 : 0);
        if (!pool.tryAcquire(
                id, member != null && member.id() < 0 ? new Member(random.nextInt(), 1, 0) : member, threadId, 0)) {
            calls.add(new Call(traffic, at, own, -1));
            return;
        }
        Runnable end = () -> {
            calls.add(new Call(traffic, at, own, now - at));
            pool.name(id, traffic.route());
            pool.release(id);
        };
        if (!traffic.needsWorker()) {
            events.add(new Event(now + own, end));
        } else if (kind == Kind.POOL) {
            line.add(new Event(own, end));
            startWork();
        } else {
            onProcessors.add(new Event(progress + own, end));
        }
    }

    private void startWork() {
        while (!line.isEmpty() && busy < workers.applyAsInt(now)) {
            busy++;
            Event work = line.remove();
            events.add(new Event(now + work.at(), () -> {
                work.action().run();
                busy--;
                startWork();
            }));
        }
    }

    /** The calls that came in this time. */
    Calls between(double from, double to) {
        return new Calls(calls).that(call -> call.at() >= from && call.at() < to);
    }

    AdaptivePool pool() {
        return pool;
    }

    record Calls(List<Call> all) {
        Calls that(Predicate<Call> test) {
            return new Calls(all.stream().filter(test).toList());
        }

        Calls of(Traffic traffic) {
            return that(call -> call.traffic().equals(traffic));
        }

        Calls by(Member member) {
            return that(call -> member.equals(call.traffic().member()));
        }

        Calls served() {
            return that(call -> !call.wasShed());
        }

        int shed() {
            return that(Call::wasShed).all().size();
        }

        double shedPart() {
            return shed() / (double) all.size();
        }

        /** The seconds of work that were served. */
        double work() {
            return served().all().stream().mapToDouble(Call::own).sum();
        }

        double p99() {
            double[] sorted =
                    served().all().stream().mapToDouble(Call::took).sorted().toArray();
            return sorted[(int) (0.99 * sorted.length)];
        }
    }
}
