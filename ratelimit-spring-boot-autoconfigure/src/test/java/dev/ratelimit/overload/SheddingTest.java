package dev.ratelimit.overload;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Ports;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import io.micrometer.core.instrument.MeterRegistry;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Mono;

/** An adaptive rule at each entrance. Equal bounds keep its limit still. */
@ParameterizedClass
@EnumSource(
        value = Server.class,
        names = {"TOMCAT", "NETTY"})
class SheddingTest {
    private static Node node;

    private final List<Decision> held = new ArrayList<>();

    SheddingTest(Server server) {}

    @RestController
    static class Endpoints {
        @GetMapping({"/guarded", "/guarded/checkout"})
        @RateLimited("overload")
        public Mono<String> guarded() {
            return Mono.just("ok");
        }

        @GetMapping("/own")
        @RateLimited(limit = "adaptive")
        public String own() {
            return "ok";
        }
    }

    @BeforeParameterizedClassInvocation
    static void start(Server server) {
        // Nothing listens at this address, since an adaptive rule needs no Redis.
        node = Node.withRules("""
                overload:
                  match: /api/**
                  limit: adaptive min 8 max 8
                  priorities: {critical: [POST /api/checkout/**, /guarded/checkout], low: [/api/reports/**, "plan:free"]}
                  fair-by: header:Org
                quota: {match: [/api/**, /guarded], key: "header:Org", limit: 100/day}
                watching: {match: /watched, limit: "Adaptive, max: 1", mode: shadow}
                """)
                .on(server)
                .clock(new TestClock())
                .with(Endpoints.class)
                .redis("redis://127.0.0.1:" + Ports.free())
                .set("ratelimit.instances=1")
                .set("ratelimit.plan=header:Plan")
                .web();
    }

    @AfterParameterizedClassInvocation
    static void stop() {
        node.close();
    }

    @AfterEach
    void release() {
        held.forEach(Decision::close);
        held.clear();
        Waits.until("nothing runs", () -> gauge("running") == 0);
    }

    private static double gauge(String name) {
        return node.bean(MeterRegistry.class)
                .get("ratelimit.adaptive." + name)
                .tag("rule", "overload")
                .gauge()
                .value();
    }

    private int fillAs(String org, String plan) {
        Waits.until("earlier requests have ended", () -> gauge("running") == held.size());
        Stream.generate(() -> node.limiter()
                        .attempt("overload")
                        .caller("header:Org", org)
                        .plan(plan)
                        .acquire())
                .takeWhile(Decision::isAllowed)
                .forEach(held::add);
        return held.size();
    }

    @Test
    void lowIsShedBeforeNormalBeforeCriticalAndAShedRequestCostsNothing() {
        fillAs("a", "free");
        Http.Reply shed = node.get("/api/reports/1", "Org", "a");
        assertThat(List.of(shed.status(), shed.remaining())).isEqualTo(List.of(503, ""));
        assertThat(Stream.generate(() -> node.get("/api/reports/1", "Org", "a").header("Retry-After"))
                        .limit(80)
                        .distinct())
                .containsExactlyInAnyOrder("1", "2", "3");
        assertThat(shed.body()).contains("#temporary-reduced-capacity", "[\"overload\"]");
        assertThat(node.get("/api/other", "Org", "a").remaining()).isEqualTo("99");

        fillAs("a", "pro");
        assertThat(Stream.of("/api/other", "/guarded")
                        .map(path -> node.get(path, "Org", "a").status()))
                .containsOnly(503);
        assertThat(node.rawStatus("POST /api/checkout/../other", "Org: a", "Content-Length: 0"))
                .isEqualTo(503);
        assertThat(node.send("POST", "/api/checkout/1", "", "Org", "a", "Plan", "free")
                        .remaining())
                .isEqualTo("98");
        Waits.until("it has ended", () -> gauge("running") == held.size());
        assertThat(node.get("/guarded/checkout", "Org", "a").status()).isEqualTo(200);

        assertThat(gauge("limit")).isEqualTo(8);
        assertThat(node.count("ratelimit.decisions", "rule", "overload", "outcome", "shed"))
                .isGreaterThanOrEqualTo(6);
        Decision inCode =
                node.limiter().attempt("overload").key("a").plan("free").acquire();
        assertThat(List.of(inCode.getReason(), inCode.isApproximate(), inCode.isUnavailable()))
                .containsExactly(Decision.Reason.OVERLOADED, false, false);
    }

    @Test
    void aQuietCustomerGetsPastAFlood() {
        node.get("/api/other", "Org", "quiet");
        for (int i = 0; i < 300; i++) {
            fillAs("flood", "pro");
        }
        release();
        fillAs("flood", "pro");
        assertThat(Stream.of("flood", "quiet")
                        .map(org -> node.get("/api/other", "Org", org).status()))
                .containsExactly(503, 200);
    }

    @Test
    void aShadowRuleOnlyCountsAndAnAnnotationHasAPoolOfItsOwn() {
        held.add(node.limiter().attempt("watching").acquire());
        assertThat(node.get("/watched").status()).isEqualTo(200);
        assertThat(node.count("ratelimit.decisions", "rule", "watching", "outcome", "shadow-refused"))
                .isOne();
        held.remove(0).close();

        assertThat(List.of(node.get("/own").status(), node.get("/own").remaining()))
                .containsExactly(200, "");
        assertThat(node.bean(MeterRegistry.class)
                        .get("ratelimit.adaptive.limit")
                        .tag("rule", "Endpoints.own")
                        .gauge()
                        .value())
                .isEqualTo(1000);
    }
}
