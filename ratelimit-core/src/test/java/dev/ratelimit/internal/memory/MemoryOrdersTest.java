package dev.ratelimit.internal.memory;

import static dev.ratelimit.threads.ThreadOrders.explore;
import static dev.ratelimit.threads.ThreadOrders.race;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.testing.Backends;
import dev.ratelimit.threads.ThreadOrders;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag(ThreadOrders.TAG)
class MemoryOrdersTest {
    private static final int LIMIT = 2;
    private static final List<Bucket.Kind> KINDS = List.of(
            Bucket.Kind.TOKEN_BUCKET, Bucket.Kind.FIXED_WINDOW, Bucket.Kind.SLIDING_WINDOW, Bucket.Kind.SLIDING_LOG);

    private record Grant(String caller, long remaining) {}

    /** A store with one limit, and what it has granted. */
    private static final class Memory {
        final Queue<Grant> grants = new ConcurrentLinkedQueue<>();
        final Bucket bucket;
        final Backend backend;
        long nowMicros = 20_000 * Limit.DAY_MICROS;

        Memory(int run, int capacity) {
            this.bucket = Backends.bucket(KINDS.get(run % KINDS.size()), LIMIT, LIMIT, 60 * Limit.SECOND_MICROS, 0);
            this.backend = new MemoryBackend(() -> nowMicros, capacity);
        }

        /** One command, for all these callers or none. */
        void acquire(String... callers) {
            List<Command.Step> steps = Stream.of(callers)
                    .map(caller -> new Command.Step(Caller.named(caller), bucket, 0, false, 1, 0))
                    .toList();
            List<Reading> readings =
                    backend.submit(new Command(Command.Op.ACQUIRE, steps)).join();
            if (readings.stream().allMatch(reading -> reading.fit() == Reading.Fit.NOW)) {
                for (int i = 0; i < callers.length; i++) {
                    grants.add(new Grant(callers[i], readings.get(i).remaining()));
                }
            }
        }

        Runnable acquiringEach(String... callers) {
            return () -> Stream.of(callers).forEach(this::acquire);
        }

        List<Long> remainingAfterEachGrantTo(String caller) {
            return grants.stream()
                    .filter(grant -> grant.caller().equals(caller))
                    .map(Grant::remaining)
                    .toList();
        }

        long usedBy(String caller) {
            Command peek = Command.on(Command.Op.PEEK, Caller.named(caller), List.of(bucket), 1);
            return LIMIT - backend.submit(peek).join().get(0).remaining();
        }

        long keptOf(String... callers) {
            return Stream.of(callers).filter(caller -> usedBy(caller) > 0).count();
        }
    }

    @Test
    void newCallersWhoRaceGetExactlyTheirLimit() {
        explore(400, run -> {
            Memory memory = new Memory(run, 100);
            race(memory.acquiringEach("a", "b"), memory.acquiringEach("b", "a"), memory.acquiringEach("a", "b"));
            assertThat(memory.remainingAfterEachGrantTo("a")).containsExactlyInAnyOrder(1L, 0L);
            assertThat(memory.remainingAfterEachGrantTo("b")).containsExactlyInAnyOrder(1L, 0L);
        });
    }

    @Test
    void aCommandOfSeveralCallersChargesAllOrNone() {
        explore(400, run -> {
            Memory memory = new Memory(run, 100);
            race(() -> memory.acquire("a", "b"), () -> memory.acquire("c", "b", "a"), memory.acquiringEach("b", "c"));
            assertThat(memory.usedBy("b")).isEqualTo(LIMIT);
            for (String caller : List.of("a", "b", "c")) {
                assertThat(memory.remainingAfterEachGrantTo(caller))
                        .doesNotHaveDuplicates()
                        .hasSize((int) memory.usedBy(caller));
            }
        });
    }

    @Test
    void aCallerWhoReturnsAsTheirOldBucketIsSweptLosesNoCount() {
        explore(400, run -> {
            Memory memory = new Memory(run, run % 8 < 4 ? 3 : 100);
            memory.acquire("a");
            memory.grants.clear();
            memory.nowMicros += Limit.DAY_MICROS;
            race(memory.acquiringEach("a", "a"), memory.acquiringEach("b", "a"), memory.acquiringEach("c"));
            assertThat(memory.remainingAfterEachGrantTo("a")).containsExactlyInAnyOrder(1L, 0L);
            assertThat(memory.keptOf("a", "b", "c")).isEqualTo(3);
        });
    }

    @Test
    void evictionKeepsToTheCapacityAndLeaksNoRoom() {
        explore(300, run -> {
            Memory memory = new Memory(run, 2);
            race(memory.acquiringEach("a", "b", "a"), () -> memory.acquire("c", "a"), memory.acquiringEach("d", "c"));
            assertThat(memory.keptOf("a", "b", "c", "d")).isBetween(1L, 2L);
            for (String caller : List.of("a", "b", "c", "d")) {
                assertThat(memory.usedBy(caller))
                        .isLessThanOrEqualTo(
                                memory.remainingAfterEachGrantTo(caller).size());
            }

            memory.nowMicros += Limit.DAY_MICROS;
            memory.acquiringEach("e", "f", "g").run();
            assertThat(memory.keptOf("e", "f", "g")).isEqualTo(2);
        });
    }
}
