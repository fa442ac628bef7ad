package dev.ratelimit.internal.adaptive;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.ArrayDeque;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The signs of a queue that need no comparison of calls. */
class DirectSignsTest {
    private final Queue<Runnable> line = new ArrayDeque<>();
    private long nowMicros = 1_000_000;
    private final Backlog backlog = new Backlog(line::add, () -> nowMicros);

    private long afterRequestsFor(int millis) {
        long waitedMicros = 0;
        for (int passed = 0; passed < millis; passed += 20) {
            nowMicros += 20_000;
            waitedMicros = backlog.waitedMicros();
        }
        return waitedMicros;
    }

    @Test
    void aLineForTheServersThreadsCountsOnceItHasStoodForASecondAndUntilItHasCleared() {
        assertThat(afterRequestsFor(800)).isZero();
        assertThat(afterRequestsFor(400)).isEqualTo(1_180_000);
        line.remove().run();
        assertThat(afterRequestsFor(100)).isEqualTo(80_000);
        line.remove().run();
        nowMicros += 500_000;
        assertThat(afterRequestsFor(300)).isZero();
    }

    @Test
    void aPauseOfTheJvmIsNoLine() {
        afterRequestsFor(20);
        nowMicros += 5_000_000;
        assertThat(afterRequestsFor(300)).isZero();
    }

    private static Thread started(String name, Callable<?> work) {
        Thread thread = new Thread(new FutureTask<>(work), name);
        thread.start();
        return thread;
    }

    @Test
    void onlyCallsThatComputeCountAgainstTheProcessors() throws IOException {
        AtomicBoolean over = new AtomicBoolean();
        Callable<?> computing = () -> Stream.generate(over::get).anyMatch(Boolean::booleanValue);
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            Thread reading = started("request", socket::accept);
            Set<Long> calls =
                    Set.of(reading.getId(), started("request", computing).getId());
            List.of("boundedElastic-1", "batch-job").forEach(name -> started(name, computing));
            Waits.until(
                    "two compute, while one reads",
                    () -> Stream.generate(() -> new JvmProcessors().computing(calls))
                            .limit(50)
                            .allMatch(count -> count == 2));
            assertThat(reading.getState()).isEqualTo(Thread.State.RUNNABLE);
        } finally {
            over.set(true);
        }
    }

    /** Each call takes a second. Only whether it timed out tells a long queue from a slow service. */
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void callsThatAllTimeOutAreASign(boolean timeOut) {
        Simulation idleCpu = new Simulation(0, Simulation.Kind.POOL, at -> 1, 1, 1);
        AdaptivePool pool = new AdaptivePool("r", 1, 1000, () -> nowMicros, idleCpu);
        int lowest = pool.limit();
        for (long call = 0; call < 1000; call++) {
            nowMicros += 10_000;
            pool.tryAcquire(call, null, 0, 0);
            if (timeOut) {
                pool.fail(call - 100);
            }
            pool.release(call - 100);
            lowest = Math.min(lowest, pool.limit());
        }
        assertThat(lowest).isEqualTo(timeOut ? 8 : 1000);
        assertThat(pool.limit()).as("since the cut made nothing faster").isEqualTo(1000);
    }

    @Test
    void aDependencyThatIsDownIsNoSignWhileAnotherRouteIsServed() {
        AdaptivePool pool =
                new AdaptivePool("r", 1, 1000, () -> nowMicros, new Simulation(0, Simulation.Kind.POOL, at -> 1, 1, 1));
        for (long call = 0; call < 2000; call++) {
            nowMicros += 10_000;
            assertThat(pool.tryAcquire(call, null, 0, 0)).isTrue();
            pool.name(call, call % 20 == 0 ? "healthy" : "down");
            pool.release(call % 20 == 1 ? call - 1 : -1);
            pool.fail(call - 100);
            pool.release(call - 100);
        }
    }

    /** As on WebFlux, where a client that hangs up ends the call but not its work. */
    @Test
    void workWhoseClientHasLeftKeepsItsPlaceOnAStarvedCpu() {
        AtomicInteger threads = new AtomicInteger(20);
        AdaptivePool pool = new AdaptivePool("r", 1, 1000, () -> nowMicros, new Processors() {
            @Override
            public int count() {
                return 2;
            }

            @Override
            public int computing(Set<Long> entryThreadIds) {
                return threads.get();
            }
        });
        for (long call = 0; call < 100; call++) {
            nowMicros += 10_000;
            pool.tryAcquire(call, null, 0, 0);
        }
        for (long call = 0; call < 100; call++) {
            pool.fail(call);
            pool.release(call);
        }
        assertThat(List.of(pool.limit(), pool.running())).containsExactly(5, 0);
        assertThat(pool.tryAcquire(100, null, 0, 0)).isFalse();
        threads.set(0);
        nowMicros += 50_000;
        assertThat(pool.tryAcquire(101, null, 0, 0)).isTrue();
    }
}
