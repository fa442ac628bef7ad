package dev.ratelimit.internal.engine;

import static dev.ratelimit.threads.ThreadOrders.awaitEnd;
import static dev.ratelimit.threads.ThreadOrders.explore;
import static dev.ratelimit.threads.ThreadOrders.race;
import static dev.ratelimit.threads.ThreadOrders.sleepMillis;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.threads.ThreadOrders;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag(ThreadOrders.TAG)
class WaitingOrdersTest {
    private static final Budget ONE_A_SECOND = Line.budgetOf("{limit: 1/s}");
    private static final Budget ONE_SLOT = Line.budgetOf("{limit: 1 concurrent}");
    private static final long LONG_MILLIS = 60_000;
    // Well under the second after which a queue asks by itself.
    private static final long AT_ONCE_MILLIS = 300;

    @Test
    void aRefundThatRacesAWaiterWakesIt() {
        explore(300, run -> {
            try (Line line = new Line(ONE_A_SECOND, 10)) {
                Verdict first = line.ask("k", 1, 0).verdict();
                Runnable waiter = () -> {
                    Line.Request request = line.ask("k", 1, LONG_MILLIS);
                    awaitEnd(request.answer, AT_ONCE_MILLIS);
                    assertThat(request.isServed()).isTrue();
                    line.giveBack(request.verdict());
                };
                race(waiter, waiter, () -> line.giveBack(first));
            }
        });
    }

    @Test
    void waitersAreServedInOrderWhileOthersComeAndGo() {
        explore(150, run -> {
            try (Line line = new Line(ONE_A_SECOND, 10)) {
                Verdict first = line.ask("k", 1, 0).verdict();
                List<Line.Request> waiting = Stream.generate(() -> line.ask("k", 1, LONG_MILLIS))
                        .limit(3)
                        .toList();
                List<Line.Request> newcomers = new CopyOnWriteArrayList<>();
                race(
                        () -> line.giveBack(first),
                        waiting.get(1)::giveUp,
                        () -> newcomers.add(line.ask("k", 1, LONG_MILLIS)));
                for (Line.Request next : List.of(waiting.get(0), waiting.get(2), newcomers.get(0))) {
                    awaitEnd(next.answer, AT_ONCE_MILLIS);
                    assertThat(next.isServed()).isTrue();
                    line.giveBack(next.verdict());
                }
                assertThat(waiting.get(1).isServed()).isFalse();
            }
        });
    }

    /** The wait ends by the request, by its time or by a stop. */
    @Test
    void aSlotThatIsGrantedAsTheWaitEndsIsNotLost() {
        explore(450, run -> {
            try (Line line = new Line(ONE_SLOT, 10)) {
                Verdict first = line.ask("k", 1, 0).verdict();
                Line.Request request = line.ask("k", 1, run % 3 == 1 ? 4 : LONG_MILLIS);
                race(() -> line.giveBack(first), () -> {
                    sleepMillis(run % 4);
                    if (run % 3 == 0) {
                        request.giveUp();
                    } else if (run % 3 == 2) {
                        line.room.close();
                    }
                });
                awaitEnd(request.answer, AT_ONCE_MILLIS);
                sleepMillis(10);
                assertThat(line.ask("k", 1, 0).isServed()).isNotEqualTo(request.isServed());
            }
        });
    }

    @Test
    void theRoomKeepsToItsCapacityAndLeaksNoPlace() {
        explore(200, run -> {
            try (Line line = new Line(ONE_A_SECOND, 2)) {
                Stream.of("a", "b", "c").forEach(caller -> line.ask(caller, 1, 0));
                Line.Request leaving = line.ask("a", 1, LONG_MILLIS);
                List<Line.Request> others = new CopyOnWriteArrayList<>();
                race(
                        leaving::giveUp,
                        () -> others.add(line.ask("a", 1, LONG_MILLIS)),
                        () -> others.add(line.ask("b", 1, LONG_MILLIS)),
                        () -> others.add(line.ask("c", 1, LONG_MILLIS)));
                sleepMillis(10);
                assertThat(others).filteredOn(each -> !each.answer.isDone()).hasSizeBetween(1, 2);

                others.forEach(Line.Request::giveUp);
                List<Line.Request> later = new ArrayList<>();
                Stream.of("a", "b", "c").forEach(caller -> later.add(line.ask(caller, 1, LONG_MILLIS)));
                assertThat(later).extracting(each -> each.answer.isDone()).containsExactly(false, false, true);
            }
        });
    }

    @Test
    void aStopEndsTheWaitsThatBeginMeanwhile() {
        explore(200, run -> {
            Line line = new Line(ONE_A_SECOND, 10);
            line.ask("k", 1, 0);
            Runnable waiter = () -> awaitEnd(line.ask("k", 1, LONG_MILLIS).answer, AT_ONCE_MILLIS);
            race(waiter, waiter, line::close);
        });
    }
}
