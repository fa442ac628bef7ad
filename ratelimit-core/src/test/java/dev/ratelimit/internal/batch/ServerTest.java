package dev.ratelimit.internal.batch;

import static java.util.concurrent.CompletableFuture.completedFuture;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.internal.background.Timers;
import dev.ratelimit.internal.failure.Breaker;
import dev.ratelimit.internal.failure.GroupedTimeouts;
import dev.ratelimit.internal.failure.StoreProblems;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.CommandGrouping;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(60)
class ServerTest {
    private static final Duration TIMEOUT = Duration.ofMinutes(10);

    /** It answers at once. */
    private static final class FakeLink implements Link {
        final List<Call> sent = new CopyOnWriteArrayList<>();
        volatile boolean closed;

        @Override
        public List<Part<?>> send(List<Call> batch) {
            sent.addAll(batch);
            return List.of(
                    new Part<>(batch, completedFuture(true), reply -> batch.forEach(call -> call.complete(List.of()))));
        }

        @Override
        public boolean wasClosed() {
            return closed;
        }

        @Override
        public @Nullable String fault() {
            return null;
        }

        @Override
        public void close() {}
    }

    private final FakeLink first = new FakeLink();
    private final CompletableFuture<FakeLink> second = new CompletableFuture<>();
    private final List<Integer> outages = new CopyOnWriteArrayList<>();

    @AutoClose
    private final Timers timers = new Timers();

    @AutoClose
    private final Server<FakeLink> server =
            new Server<>(
                    "fake",
                    new ServerSettings(
                            TIMEOUT,
                            new GroupedTimeouts(TIMEOUT, timers),
                            name -> new Breaker(name, "", TIMEOUT, new StoreProblems(), outages::add),
                            nanos -> {},
                            () -> {},
                            Runnable::run,
                            new CommandGrouping() {
                                @Override
                                public boolean isGathering() {
                                    return false;
                                }

                                @Override
                                public void join(Runnable queueing, Runnable sending) {
                                    queueing.run();
                                    sending.run();
                                }
                            })) {
                @Override
                protected FakeLink connect() {
                    return first.closed ? second.join() : first;
                }

                @Override
                protected String probeCaller() {
                    return "probe";
                }

                @Override
                protected boolean redirect(List<Call> calls, Throwable failure) {
                    return false;
                }
            };

    private Call submitOnAClosedLink() {
        server.start();
        server.firstAttempt().join();
        first.closed = true;
        Call call = Server.probe(Command.Op.ACQUIRE, "caller");
        server.submit(call);
        return call;
    }

    @Test
    void callsAndBackgroundWorkWaitForANewLinkAndAreSentOnlyOnThat() {
        Call call = submitOnAClosedLink();
        CompletableFuture<FakeLink> background = server.link();
        FakeLink fresh = new FakeLink();
        second.complete(fresh);

        assertThat(call.join()).isEmpty();
        assertThat(background.join()).isSameAs(fresh);
        assertThat(first.sent).doesNotContain(call);
        assertThat(fresh.sent).containsOnlyOnce(call);
        assertThat(outages).isEmpty();
    }

    @Test
    void itIsAnOutageIfNoNewLinkCanBeMade() {
        Call call = submitOnAClosedLink();
        CompletableFuture<FakeLink> background = server.link();
        second.completeExceptionally(new StoreUnavailableException("Connection refused", null));

        assertThatThrownBy(call::join).hasCauseInstanceOf(StoreUnavailableException.class);
        assertThatThrownBy(background::join).hasCauseInstanceOf(StoreUnavailableException.class);
        assertThat(server.isDegraded()).isTrue();
    }
}
