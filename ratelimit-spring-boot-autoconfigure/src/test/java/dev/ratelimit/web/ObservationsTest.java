package dev.ratelimit.web;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Server;
import io.micrometer.common.KeyValue;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationHandler;
import io.micrometer.observation.ObservationRegistry;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Mono;

@ParameterizedClass
@EnumSource(
        value = Server.class,
        names = {"TOMCAT", "NETTY"})
class ObservationsTest {
    private static Node node;

    ObservationsTest(Server server) {}

    static class Recorder implements ObservationHandler<Observation.Context> {
        final BlockingQueue<String> stopped = new LinkedBlockingQueue<>();

        @Override
        public boolean supportsContext(Observation.Context context) {
            return true;
        }

        @Override
        public void onStop(Observation.Context context) {
            if (Stream.of("http.server.requests", "job").anyMatch(name -> name.equals(context.getName()))) {
                stopped.add(Stream.of(
                                context.getLowCardinalityKeyValue("uri"),
                                context.getHighCardinalityKeyValue("ratelimit.rule"),
                                context.getHighCardinalityKeyValue("ratelimit.outcome"))
                        .flatMap(Stream::ofNullable)
                        .map(KeyValue::getValue)
                        .collect(Collectors.joining(" ")));
            }
        }
    }

    @RestController
    static class Handlers {
        @GetMapping({"/early/{id}", "/late/{id}", "/open/{id}", "/tried/{id}", "/free/{id}"})
        public String any() {
            return "ok";
        }

        @GetMapping("/annotated/{id}")
        @RateLimited("closed")
        public Mono<String> annotated() {
            return Mono.just("ok");
        }
    }

    @BeforeParameterizedClassInvocation
    static void start(Server server) {
        node = Node.withRules("""
                        open: {match: /**, except: /free/**, key: ip, limit: 100/s}
                        early: {match: [/early/**, /nowhere], key: ip, limit: 0/day}
                        late: {match: /late/**, limit: 0/day}
                        tried: {match: /tried/**, key: ip, limit: 0/day, mode: shadow}
                        closed: {limit: 0/day}
                        """)
                .on(server)
                .secured()
                .with(
                        server == Server.NETTY ? StackSecurity.OnWebFlux.class : StackSecurity.OnServlets.class,
                        Handlers.class,
                        Recorder.class)
                .bareWeb();
    }

    @AfterParameterizedClassInvocation
    static void stop() {
        node.close();
    }

    private static String next() throws InterruptedException {
        return node.bean(Recorder.class).stopped.poll(1, TimeUnit.MINUTES);
    }

    private static String observed(String path, int status) throws InterruptedException {
        assertThat(node.get(path).status()).isEqualTo(status);
        return next();
    }

    @Test
    void aRefusalHasItsHandlersPatternAndItsRule() throws InterruptedException {
        assertThat(observed("/early/1", 429)).isEqualTo("/early/{id} early refused");
        assertThat(observed("/late/1", 429)).isEqualTo("/late/{id} late refused");
        assertThat(observed("/annotated/1", 429)).isEqualTo("/annotated/{id} closed refused");
        assertThat(observed("/nowhere", 429)).endsWith(" early refused").doesNotContain("nowhere");
        Awaitility.await()
                .until(() -> node.bean(MeterRegistry.class)
                                .find("http.server.requests")
                                .tags("status", "429", "uri", "/early/{id}")
                                .timer()
                        != null);
    }

    @Test
    void aServedRequestShowsWhatItsRulesSaid() throws InterruptedException {
        assertThat(observed("/open/1", 200)).isEqualTo("/open/{id} open allowed");
        assertThat(observed("/tried/1", 200)).isEqualTo("/tried/{id} tried shadow-refused");
        assertThat(observed("/free/1", 200)).isEqualTo("/free/{id}");
    }

    @Test
    void outsideARequestTheThreadsObservationKeepsTheRefusal() throws InterruptedException {
        Observation.createNotStarted("job", node.bean(ObservationRegistry.class))
                .observe(() -> Stream.of("open", "closed", "open")
                        .forEach(rule -> node.limiter().tryAcquire(rule, "k")));

        assertThat(next()).isEqualTo("closed refused");
    }
}
