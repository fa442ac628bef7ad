package dev.ratelimit.simulation;

import static dev.ratelimit.internal.billing.World.MILLI;

import dev.ratelimit.internal.batch.Link;
import dev.ratelimit.internal.billing.World;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/** One node's way to the store. Each connection keeps its order, as TCP does, but a newer one can overtake it. */
final class Network {
    /** The longest that a message takes while nothing is wrong. */
    static final long LATENCY = 2 * MILLI;

    private static final long MAX_DELAY = 3 * Setup.TIMEOUT / 2;
    private static final long MAX_LAG_AFTER_THAW = 600 * MILLI;

    enum State {
        HEALTHY,
        /** Connections are reset and refused. */
        DOWN,
        LOSES_REQUESTS,
        LOSES_REPLIES,
        /** What is sent runs when the fault ends, or soon after. */
        FROZEN,
        /** Some messages take about as long as the timeout. */
        SLOW;

        boolean answers() {
            return this == HEALTHY || this == SLOW;
        }
    }

    private final World world;
    private final List<Runnable> frozen = new ArrayList<>();
    private State state = State.HEALTHY;

    Network(World world) {
        this.world = world;
    }

    void become(State next) {
        state = next;
        List<Runnable> thawed = List.copyOf(frozen);
        frozen.clear();
        thawed.forEach(Runnable::run);
    }

    Link connect() {
        if (!state.answers()) {
            throw new StoreUnavailableException("The store can't be reached", null);
        }
        return new Connection();
    }

    private final class Direction {
        private long lastArrival;

        void carry(Runnable arrival) {
            long longest = state == State.SLOW && world.oneIn(3) ? MAX_DELAY : LATENCY;
            lastArrival = Math.max(lastArrival, world.now + world.random.nextLong(50, longest));
            world.after(lastArrival - world.now, arrival);
        }
    }

    private final class Connection implements Link {
        private final Direction out = new Direction();
        private final Direction back = new Direction();
        private final List<CompletableFuture<?>> unanswered = new CopyOnWriteArrayList<>();
        private final long lagAfterThaw = world.random.nextLong(MAX_LAG_AFTER_THAW);
        private boolean hasLostData;

        @Override
        public List<Part<?>> send(List<Call> batch) {
            CompletableFuture<List<List<Reading>>> reply = new CompletableFuture<>();
            unanswered.add(reply);
            out.carry(() -> arrive(batch, reply));
            return List.of(new Part<>(batch, reply, readings -> {
                for (int i = 0; i < batch.size(); i++) {
                    batch.get(i).complete(readings.get(i));
                }
            }));
        }

        private void arrive(List<Call> batch, CompletableFuture<List<List<Reading>>> reply) {
            if (state == State.DOWN) {
                hasLostData = true;
                back.carry(this::close);
            } else if (state == State.FROZEN) {
                frozen.add(() -> thaw(batch, reply));
            } else if (state == State.LOSES_REQUESTS || hasLostData) {
                hasLostData = true;
            } else {
                List<List<Reading>> readings = batch.stream()
                        .map(call -> world.store.submit(call.command()).join())
                        .toList();
                hasLostData = state == State.LOSES_REPLIES;
                if (!hasLostData) {
                    back.carry(() -> {
                        unanswered.remove(reply);
                        reply.complete(readings);
                    });
                }
            }
        }

        /** TCP sends again at growing pauses, so what was written to a connection that was given up can come after its successor. */
        private void thaw(List<Call> batch, CompletableFuture<List<List<Reading>>> reply) {
            if (reply.isDone()) {
                world.after(lagAfterThaw, () -> arrive(batch, reply));
            } else {
                arrive(batch, reply);
            }
        }

        @Override
        public @Nullable String fault() {
            return null;
        }

        @Override
        public void close() {
            unanswered.forEach(reply -> reply.completeExceptionally(new IOException("Connection closed")));
        }
    }
}
