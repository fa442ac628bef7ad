package dev.ratelimit.internal.insight;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.ratelimit.internal.store.ObservedCaller;
import dev.ratelimit.internal.time.MicroClock;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import java.util.function.BiConsumer;
import java.util.function.BiPredicate;
import java.util.function.IntSupplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One rule's running minute and hour on this node. */
final class RuleTraffic {

    // Reached only by a clock that races, or a publisher that is stuck. Further minutes are added to the last.
    private static final int MAX_ENDED = 64;

    private final MicroClock clock;
    private final IntSupplier capacities;

    @GuardedBy("this")
    private @Nullable Traffic minute;

    @GuardedBy("this")
    private int capacity;

    @GuardedBy("this")
    private long nextMinuteMillis;

    @GuardedBy("this")
    private boolean hasChanged;

    @GuardedBy("this")
    private final Deque<Traffic> ended = new ArrayDeque<>(2);
    // The minutes of this hour that have ended. Only the publisher uses it.
    private @Nullable Traffic hour;

    /** {@code capacities} gives the rows that a new minute's sketches may have. */
    RuleTraffic(MicroClock clock, IntSupplier capacities) {
        this.clock = clock;
        this.capacities = capacities;
    }

    synchronized void count(ObservedCaller caller, Row.@Nullable Reason refusal, long cost, double usedShare) {
        long nowMillis = clock.nowMillis();
        minuteAt(nowMillis).count(caller, refusal, cost, usedShare, nowMillis, capacity);
    }

    /** Counts one request under the first name. The others only lead to its refusal. */
    synchronized void countBlocked(List<ObservedCaller> names) {
        long nowMillis = clock.nowMillis();
        Traffic traffic = minuteAt(nowMillis);
        traffic.count(names.get(0), Row.Reason.BLOCKED, 1, 0, nowMillis, capacity);
        for (ObservedCaller other : names.subList(1, names.size())) {
            traffic.noteRefusal(other, Row.Reason.BLOCKED, 1, nowMillis, capacity);
        }
    }

    synchronized void noteUsage(ObservedCaller caller, double usedShare) {
        if (usedShare > 0) {
            minuteAt(clock.nowMillis()).noteUsage(caller, usedShare, capacity);
        }
    }

    synchronized void amend(ObservedCaller caller, long deltaUnits) {
        long nowMillis = clock.nowMillis();
        minuteAt(nowMillis).amend(caller, deltaUnits, nowMillis, capacity);
    }

    @GuardedBy("this")
    private Traffic minuteAt(long nowMillis) {
        endMinuteIfOver(nowMillis);
        if (minute == null) {
            // A clock that steps back must not begin a minute again, and so replace its summary.
            minute = new Traffic(Math.max(nextMinuteMillis, Step.MINUTE.startOf(nowMillis)));
            nextMinuteMillis = minute.startMillis + Step.MINUTE.millis;
            capacity = capacities.getAsInt();
        }
        hasChanged = true;
        return minute;
    }

    @GuardedBy("this")
    private void endMinuteIfOver(long nowMillis) {
        if (minute != null && nowMillis >= nextMinuteMillis) {
            Traffic over = ended.size() == MAX_ENDED ? ended.removeLast().add(minute) : minute;
            ended.add(ended.isEmpty() ? over : over.shrinkTo(Insight.STORED_ROWS));
            minute = null;
        }
    }

    /** Gives each summary that has changed since the last call. */
    void publish(BiConsumer<Step, Traffic> to) {
        List<Traffic> over;
        Traffic running;
        int rows;
        long nowMillis = clock.nowMillis();
        synchronized (this) {
            endMinuteIfOver(nowMillis);
            over = List.copyOf(ended);
            ended.clear();
            running = minute != null && hasChanged ? minute.copy() : null;
            hasChanged = false;
            rows = Math.min(capacity, Insight.STORED_ROWS);
        }
        for (Traffic each : over) {
            to.accept(Step.MINUTE, each.shrinkTo(rows));
            hour = hourWith(each).shrinkTo(rows);
            to.accept(Step.HOUR, hour);
        }
        if (running != null) {
            to.accept(Step.MINUTE, running.shrinkTo(rows));
            to.accept(Step.HOUR, hourWith(running).shrinkTo(rows));
        }
        hour = hour != null && hour.startMillis < Step.HOUR.startOf(nowMillis) ? null : hour;
    }

    /** It must not run beside {@link #publish}. */
    synchronized void erase(BiPredicate<String, @Nullable String> isErased) {
        Stream.concat(ended.stream(), Stream.of(minute, hour))
                .filter(Objects::nonNull)
                .forEach(traffic -> traffic.erase(isErased));
    }

    private Traffic hourWith(Traffic oneMinute) {
        long startMillis = Step.HOUR.startOf(oneMinute.startMillis);
        return (hour != null && hour.startMillis == startMillis ? hour.copy() : new Traffic(startMillis))
                .add(oneMinute);
    }
}
