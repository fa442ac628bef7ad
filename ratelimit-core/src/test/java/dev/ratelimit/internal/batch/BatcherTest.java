package dev.ratelimit.internal.batch;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

class BatcherTest {
    private final List<List<Call>> sent = new ArrayList<>();

    /** It never answers. */
    private final Link link = new Link() {
        @Override
        public List<Part<?>> send(List<Call> batch) {
            sent.add(batch);
            return List.of(new Part<>(batch, new CompletableFuture<>(), reply -> {}));
        }

        @Override
        public @Nullable String fault() {
            return null;
        }

        @Override
        public void close() {}
    };

    @Test
    @Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
    void aRefundThatHasTimedOutInTheQueueHoldsUpNothing() {
        // With no reply, the batcher never turns to its server.
        Batcher<Link> batcher = new Batcher<>(link, null);
        batcher.queue(Server.probe(Command.Op.ACQUIRE, "on the wire"));
        batcher.drain();
        Call refund = Server.probe(Command.Op.REFUND, "given up");
        batcher.queue(refund);
        refund.cancel(false);
        IntStream.range(0, 200).forEach(i -> batcher.queue(Server.probe(Command.Op.ACQUIRE, "waiting")));
        batcher.drain();
        assertThat(sent).extracting(List::size).containsExactly(1, 200);
    }
}
