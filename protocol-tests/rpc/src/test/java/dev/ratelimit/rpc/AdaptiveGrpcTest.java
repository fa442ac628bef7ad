package dev.ratelimit.rpc;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Waits;
import io.grpc.Status;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.springframework.grpc.server.lifecycle.GrpcServerLifecycle;

class AdaptiveGrpcTest {
    @Test
    @Tag("tools")
    void anOpenStreamLeavesTheAdaptivePoolButKeepsItsSlot() {
        String rules = """
                shed: {match: GRPC /shop.Orders/*, limit: adaptive min 1 max 1}
                open: {match: GRPC /shop.Orders/MatchedStream, key: global, limit: 2 concurrent}
                """;
        try (Node node = GrpcTest.application(GrpcTest.Port.OWN, rules).bareWeb();
                GrpcClient client =
                        GrpcClient.at(node.bean(GrpcServerLifecycle.class).getPort())) {
            String user = Users.fresh();
            client.startAs(user, "MatchedStream", "open");
            Waits.until(
                    "the stream holds its slot",
                    () -> node.left("open", "global=").get(0) == 1);
            Waits.until(
                    "the pool has room",
                    () -> node.limiter().attempt("shed").peek().isAllowed());

            assertThat(client.callAs(user, "Echo", "hello")).isEqualTo(Status.Code.OK);
            assertThat(node.left("open", "global=")).containsExactly(1L);
        }
    }
}
