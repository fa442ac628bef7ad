package dev.ratelimit.internal.batch;

import static dev.ratelimit.threads.ThreadOrders.awaitEnd;
import static dev.ratelimit.threads.ThreadOrders.explore;
import static dev.ratelimit.threads.ThreadOrders.race;
import static dev.ratelimit.threads.ThreadOrders.sleepMillis;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.background.Timers;
import dev.ratelimit.internal.failure.Breaker;
import dev.ratelimit.internal.failure.GroupedTimeouts;
import dev.ratelimit.internal.failure.StoreProblems;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.CommandGrouping;
import dev.ratelimit.testing.DirectStore;
import dev.ratelimit.threads.ThreadOrders;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Holds {@link Server} and {@link Batcher} to what the notes at their heads say that a change must keep. */
@Tag(ThreadOrders.TAG)
class ServerOrdersTest {
    // So long that no call here ends by it. One that was left in a queue therefore doesn't end.
    private static final Duration TIMEOUT = Duration.ofMinutes(1);
    private static final long PATIENCE_MILLIS = 1_000;
    private static final CommandGrouping NO_GROUPING =
            DirectStore.serverSettings().grouping();

    /** Answers each batch on a thread of its own, so that batches in flight together can overtake each other. */
    private static final class FakeLink implements Link {
        final List<Call> sent = new ArrayList<>();
        final List<List<Call>> inFlight = new ArrayList<>();
        volatile boolean hasARefundBesideABatch;
        volatile boolean isBroken;
        volatile boolean wasClosedByServer;
        volatile boolean isClosed;

        @Override
        public synchronized List<Part<?>> send(List<Call> batch) {
            sent.addAll(batch);
            inFlight.add(batch);
            hasARefundBesideABatch |= inFlight.size() > 1
                    && inFlight.stream()
                            .flatMap(List::stream)
                            .anyMatch(call -> call.command().op() == Command.Op.REFUND);
            CompletableFuture<Boolean> reply = new CompletableFuture<>();
            new Thread(() -> answer(batch, reply)).start();
            return List.of(new Part<>(batch, reply, read -> batch.forEach(call -> call.complete(List.of()))));
        }

        private void answer(List<Call> batch, CompletableFuture<Boolean> reply) {
            synchronized (this) {
                inFlight.remove(batch);
            }
            if (isBroken) {
                reply.completeExceptionally(new IOException("Connection reset"));
            } else {
                reply.complete(true);
            }
        }

        @Override
        public boolean wasClosed() {
            return wasClosedByServer;
        }

        @Override
        public @Nullable String fault() {
            return null;
        }

        @Override
        public void close() {
            isClosed = true;
        }
    }

    private static final class FakeServer extends Server<FakeLink> {
        final List<FakeLink> links = new CopyOnWriteArrayList<>();

        FakeServer(Timers timers, List<Integer> outages) {
            super(
                    "fake",
                    new ServerSettings(
                            TIMEOUT,
                            new GroupedTimeouts(TIMEOUT, timers),
                            name -> new Breaker(name, "", TIMEOUT, new StoreProblems(), outages::add),
                            nanos -> {},
                            () -> {},
                            Runnable::run,
                            NO_GROUPING));
        }

        @Override
        protected FakeLink connect() {
            FakeLink link = new FakeLink();
            links.add(link);
            return link;
        }

        @Override
        protected String probeCaller() {
            return "probe";
        }

        @Override
        protected boolean redirect(List<Call> calls, Throwable failure) {
            return false;
        }
    }

    private static final class Node implements AutoCloseable {
        final Timers timers = new Timers();
        final List<Integer> outages = new CopyOnWriteArrayList<>();
        final List<Call> calls = new CopyOnWriteArrayList<>();
        final FakeServer server = new FakeServer(timers, outages);

        /** Waits until a new connection may be tried at once. */
        FakeLink connect() {
            server.start();
            awaitEnd(server.firstAttempt(), PATIENCE_MILLIS);
            sleepMillis(220);
            return server.links.get(0);
        }

        /** Submits the calls without waiting in between, and then waits for all. */
        Runnable caller(Command.Op... ops) {
            List<Call> own = Stream.of(ops).map(op -> Server.probe(op, "k")).toList();
            calls.addAll(own);
            return () -> {
                own.forEach(server::submit);
                own.forEach(call -> awaitEnd(call, PATIENCE_MILLIS));
            };
        }

        List<Call> sent() {
            return server.links.stream().flatMap(link -> link.sent.stream()).toList();
        }

        void assertThatEachWasSentOnceAndAnswered() {
            assertThat(sent()).containsExactlyInAnyOrderElementsOf(calls);
            assertThat(calls).noneMatch(Call::isCompletedExceptionally);
            assertThat(server.isBusy()).isFalse();
            assertThat(outages).isEmpty();
        }

        @Override
        public void close() {
            server.close();
            timers.close();
        }
    }

    @Test
    void eachCallIsSentOnceAndARefundKeepsItsPlace() {
        explore(300, run -> {
            try (Node node = new Node()) {
                FakeLink link = node.connect();
                // Only a link whose round trip is known takes several batches at once.
                node.caller(Command.Op.ACQUIRE).run();
                Runnable holder = node.caller(Command.Op.RENEW, Command.Op.REFUND, Command.Op.ACQUIRE);
                List<Call> inOrder = List.copyOf(node.calls);
                race(holder, node.caller(Command.Op.ACQUIRE, Command.Op.ACQUIRE), node.caller(Command.Op.REFUND));
                node.assertThatEachWasSentOnceAndAnswered();
                assertThat(link.hasARefundBesideABatch).isFalse();
                assertThat(node.sent()).containsSubsequence(inOrder);
            }
        });
    }

    @Test
    void callsThatRaceTheFirstConnectionWaitForIt() {
        explore(100, run -> {
            try (Node node = new Node()) {
                race(node.server::start, node.caller(Command.Op.ACQUIRE), node.caller(Command.Op.ACQUIRE));
                node.assertThatEachWasSentOnceAndAnswered();
            }
        });
    }

    @Test
    void callsMoveToTheLinkThatReplacesAClosedOne() {
        explore(200, run -> {
            try (Node node = new Node()) {
                node.connect().wasClosedByServer = true;
                race(
                        node.caller(Command.Op.ACQUIRE, Command.Op.ACQUIRE, Command.Op.ACQUIRE),
                        node.caller(Command.Op.ACQUIRE, Command.Op.REFUND));
                node.assertThatEachWasSentOnceAndAnswered();
            }
        });
    }

    @Test
    void aBrokenLinkEndsItsCallsAndIsOneOutage() {
        explore(150, run -> {
            try (Node node = new Node()) {
                FakeLink broken = node.connect();
                broken.isBroken = true;
                race(node.caller(Command.Op.ACQUIRE, Command.Op.ACQUIRE), node.caller(Command.Op.ACQUIRE));
                sleepMillis(200);
                assertThat(node.sent()).doesNotHaveDuplicates();
                assertThat(node.outages).containsExactly(1, -1);
                assertThat(broken.isClosed).isTrue();
            }
        });
    }

    @Test
    void aStopEndsEveryCallAndClosesEveryLink() {
        explore(150, run -> {
            try (Node node = new Node()) {
                node.connect().wasClosedByServer = run % 2 == 0;
                race(node.caller(Command.Op.ACQUIRE, Command.Op.ACQUIRE), node.caller(Command.Op.ACQUIRE), () -> {
                    sleepMillis(run % 5);
                    node.server.close();
                });
                sleepMillis(20);
                assertThat(node.sent()).doesNotHaveDuplicates();
                assertThat(node.server.links).allMatch(link -> link.isClosed);
            }
        });
    }
}
