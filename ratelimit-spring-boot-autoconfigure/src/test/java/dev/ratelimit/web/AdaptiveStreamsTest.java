package dev.ratelimit.web;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.http.MediaType;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Flux;

/** An open stream is no running call for an adaptive limit, but it keeps its slot under a fixed one. */
class AdaptiveStreamsTest {
    @RestController
    static class Streams {
        final CompletableFuture<String> late = new CompletableFuture<>();
        final AtomicInteger begun = new AtomicInteger();

        @GetMapping(path = "/s/silent", produces = MediaType.TEXT_EVENT_STREAM_VALUE)
        Flux<String> silent() {
            begun.incrementAndGet();
            return Flux.never();
        }

        @GetMapping(path = "/s/lines", produces = MediaType.APPLICATION_NDJSON_VALUE)
        Flux<Integer> lines() {
            begun.incrementAndGet();
            return Flux.just(1).concatWith(Flux.never());
        }

        @GetMapping("/s/late")
        CompletableFuture<String> late() {
            begun.incrementAndGet();
            return late;
        }
    }

    @ParameterizedTest
    @EnumSource
    void onlyWorkThatHasNotAnsweredYetCounts(Server server) throws IOException {
        List<Socket> clients = new ArrayList<>();
        try (Node node =
                StoreKind.MEMORY.withRules("""
                shed: {match: /s/**, limit: adaptive min 1 max 1}
                open: {match: /s/**, key: global, limit: 9 concurrent}
                """).on(server).with(Streams.class).bareWeb()) {
            Streams streams = node.bean(Streams.class);
            for (String path : List.of("/s/silent", "/s/lines", "/s/late")) {
                Waits.until("the pool is empty before " + path, () -> node.gauge("ratelimit.adaptive.running") == 0);
                clients.add(node.open(path, "Accept: */*"));
                Waits.until(path + " is served", () -> streams.begun.get() == clients.size());
            }

            assertThat(node.get("/s/lines").status()).isEqualTo(503);
            assertThat(node.left("open", "global=")).containsExactly(6L);
            streams.late.complete("done");
            assertThat(Http.statusOn(clients.get(2))).isEqualTo(200);
            Waits.until("the pool is empty again", () -> node.gauge("ratelimit.adaptive.running") == 0);
            clients.forEach(Http::hangUp);
        }
    }
}
