package dev.ratelimit.web;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.RateLimited;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Server;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.context.annotation.Bean;
import org.springframework.scheduling.concurrent.ThreadPoolTaskExecutor;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Mono;

/** Conditions and a rule's own plans over HTTP. Most rules refuse everything, so a 429 shows that one has applied. */
@ParameterizedClass
@EnumSource(
        value = Server.class,
        names = {"TOMCAT", "NETTY"})
class ConditionsTest {
    private static final String FORM = "application/x-www-form-urlencoded";
    private static Node node;

    ConditionsTest(Server server) {}

    /** A bean, since Spring has more spellings for a property than for a plain parameter. */
    public static class Order {
        private List<String> mode = new ArrayList<>();

        public List<String> getMode() {
            return mode;
        }

        public void setMode(List<String> mode) {
            this.mode = mode;
        }
    }

    @RestController
    static class Handlers {
        private final BeanFactory beans;
        private final RateLimiter limiter;

        Handlers(BeanFactory beans, RateLimiter limiter) {
            this.limiter = limiter;
            this.beans = beans;
        }

        @Bean
        static ThreadPoolTaskExecutor pool() {
            return new ThreadPoolTaskExecutor();
        }

        @RequestMapping({"/bound", "/bulk/bound"})
        public String bound(Order order) {
            return order.getMode().toString();
        }

        @GetMapping("/annotated")
        @RateLimited(value = "named", key = "global")
        public Mono<String> annotated() {
            return Mono.just("ok");
        }

        @GetMapping("/handed-on")
        public CompletableFuture<String> handedOn() {
            return CompletableFuture.supplyAsync(
                    () -> limiter.tryAcquire("named", "k").isAllowed() ? "ok" : "refused",
                    beans.getBean("pool", ThreadPoolTaskExecutor.class));
        }
    }

    @BeforeParameterizedClassInvocation
    static void start(Server server) {
        node = Node.withRules("""
                        bots: {match: /bots, key: ip, when: "header:Agent=*bot* | header:Agent=curl\\\\|1", limit: 0/day}
                        bulk: {match: /bulk/**, key: ip, when: "param:mode=bulk", limit: 0/day}
                        flag: {match: /flag, key: ip, when: [param:export, method=get], limit: 0/day}
                        paths: {match: "/kinds/{kind}", key: ip, when: "lower(path:kind)=Bulk", limit: 0/day}
                        office: {match: /office, key: ip, when: 203.0.113.0/24 | ip=2001:db8::/32, limit: 0/day}
                        probes: {match: /probes, key: ip, exempt: ["header:X-Probe=${SECRET}", param:preview=1], limit: 0/day}
                        customers: {match: /customers, when: [param:mode=bulk, role:CUSTOMER], exempt: "claim:org=ours", limit: 0/day}
                        named: {when: [param:mode=bulk, header:X-Kind=big, role:CUSTOMER, claim:org=acme], limit: 0/day}
                        staff: {match: /staff, plan: role, limit: 10/day, plans: {ops: 30/day, ROLE_ADMIN: 20/day, anonymous: 5/day}}
                        tiers: {match: /tiers, key: ip, plan: "header:Tier", limit: 10/day, plans: {pro: 20/day}}
                        ranges:
                          match: /ranges
                          key: ip
                          plan: ip
                          limit: 10/day
                          plans:
                            "[10.0.0.0/8]": 20/day
                            "[10.1.2.3]": [40/day]
                            "[10.1.0.0/16]": 30/day
                            "[2001:DB8::/32]": 50/day
                        """)
                .on(server)
                .secured()
                .with(
                        server == Server.NETTY ? StackSecurity.OnWebFlux.class : StackSecurity.OnServlets.class,
                        Handlers.class)
                .set(
                        "SECRET=hunter2=",
                        "ratelimit.plan=claim:plan",
                        "ratelimit.trusted-proxies=127.0.0.1",
                        "management.endpoints.web.exposure.include=ratelimit")
                .web();
    }

    @AfterParameterizedClassInvocation
    static void stop() {
        node.close();
    }

    private static boolean isRefused(String path, String... headers) {
        Http.Reply reply = node.get(path, headers);
        assertThat(reply.status()).isIn(200, 429);
        return reply.status() == 429 || reply.body().equals("refused");
    }

    private static String login(String user) {
        return Http.basic(user, "right");
    }

    private static String limitAt(String path, String... headers) {
        return node.get(path, headers).header("X-RateLimit-Limit");
    }

    @Test
    void aHeaderFitsByAnyOfItsValues() {
        assertThat(isRefused("/bots")).isFalse();
        assertThat(isRefused("/bots", "Agent", "Firefox")).isFalse();
        assertThat(isRefused("/bots", "Agent", "CURL|1")).isFalse();
        assertThat(isRefused("/bots", "agent", "GoogleBOT/2")).isTrue();
        assertThat(isRefused("/bots", "Agent", "Firefox", "Agent", "bot")).isTrue();
        assertThat(isRefused("/bots", "Agent", "Firefox, curl|1")).isTrue();
    }

    @Test
    void noSpellingThatTheApplicationReadsSlipsPast() {
        String multipart = "--b\r\nContent-Disposition: form-data; name=\"mode\"\r\n\r\nbulk\r\n--b--\r\n";
        Stream<Function<String, Http.Reply>> inQuery = Stream.of(
                        "mode=bulk",
                        "mode=a&mode=bulk",
                        "mode=a,bulk",
                        "mode=a,+bulk",
                        "m%6Fde=b%75lk",
                        "Mode=bulk",
                        "mode%5B%5D=bulk",
                        "mode%5B0%5D=bulk",
                        "!mode=bulk",
                        "=mode=bulk")
                .map(query -> path -> node.get(path + "?" + query));
        Stream<Function<String, Http.Reply>> inBody = Stream.of("POST", "PUT", "DELETE", "GET")
                .flatMap(method -> Stream.of(
                        path -> node.send(method, path + "?mode=a", "mode=bulk", "Content-Type", FORM),
                        path -> node.send(method, path + "?mode=bulk", "mode=a", "Content-Type", FORM),
                        path -> node.send(method, path, multipart, "Content-Type", "multipart/form-data; boundary=b")));

        List<Function<String, Http.Reply>> readAsBulk = Stream.concat(inQuery, inBody)
                .filter(request -> request.apply("/bound").body().matches("\\[.*bulk.*]"))
                .toList();

        assertThat(readAsBulk).hasSizeGreaterThan(15);
        assertThat(readAsBulk.stream()
                        .map(request -> request.apply("/bulk/bound").status()))
                .containsOnly(429);
    }

    @Test
    void aRequestThatDoesNotFitKeepsItsForm() {
        assertThat(isRefused("/bulk/bound?mode=bulky&modes=bulk")).isFalse();
        assertThat(isRefused("/bulk/bound", "Content-Type", FORM)).isFalse();
        assertThat(node.send("POST", "/bulk/bound", "", "Content-Type", FORM).status())
                .isEqualTo(200);
        for (String method : List.of("POST", "PUT")) {
            assertThat(node.send(method, "/bulk/bound", "mode=a", "Content-Type", FORM)
                            .body())
                    .isEqualTo("[a]");
        }
    }

    @Test
    void aFormWithTooManyFieldsToReadCounts() {
        assertThat(node.send("POST", "/bulk/unread", "a=1&".repeat(10_000) + "mode=bulk", "Content-Type", FORM)
                        .status())
                .isEqualTo(429);
    }

    @Test
    void flagsMethodsPathsAndAddressesAreConditions() {
        assertThat(isRefused("/flag")).isFalse();
        assertThat(isRefused("/flag?export")).isTrue();
        assertThat(node.send("HEAD", "/flag?export", "").status()).isEqualTo(429);
        assertThat(node.send("POST", "/flag?export", "").status()).isEqualTo(200);
        assertThat(isRefused("/kinds/single")).isFalse();
        assertThat(isRefused("/kinds/B%55LK;v=1")).isTrue();
        assertThat(isRefused("/office", "X-Forwarded-For", "203.0.114.1")).isFalse();
        assertThat(isRefused("/office", "X-Forwarded-For", "203.0.113.1")).isTrue();
        assertThat(isRefused("/office", "X-Forwarded-For", "2001:db8::1")).isTrue();
    }

    @Test
    void anExemptionMustFitEveryReading() {
        assertThat(isRefused("/probes", "X-Probe", "hunter2=")).isFalse();
        assertThat(isRefused("/probes?preview=1")).isFalse();
        assertThat(isRefused("/probes", "X-Probe", "HUNTER2=")).isTrue();
        assertThat(isRefused("/probes", "X-Probe", "hunter2=", "X-Probe", "guess"))
                .isTrue();
        assertThat(isRefused("/probes", "X-Probe", "guess, hunter2=")).isTrue();
        assertThat(isRefused("/probes?preview=1&preview=0")).isTrue();
        assertThat(isRefused("/probes?PREVIEW=1")).isTrue();
    }

    @Test
    void theEndpointShowsConditionsButNoSecret() {
        assertThat(node.get("/actuator/ratelimit").body())
                .contains("header:X-Probe=***", "\"when\":[\"param:mode=bulk\"]", "\"plan\":\"role\"")
                .doesNotContain("hunter2");
    }

    @Test
    void allConditionsMustHoldAfterSecurity() {
        assertThat(isRefused("/customers?mode=bulk", "Authorization", login("ann.acme.free.CUSTOMER")))
                .isTrue();
        assertThat(isRefused("/customers", "Authorization", login("ann.acme.free.CUSTOMER")))
                .isFalse();
        assertThat(isRefused("/customers?mode=bulk", "Authorization", login("ann.acme.free.STAFF")))
                .isFalse();
        assertThat(isRefused("/customers?mode=bulk", "Authorization", login("ann.ours.free.CUSTOMER")))
                .isFalse();
    }

    @Test
    void annotationsAndOtherThreadsSeeEveryValue() {
        for (String path : List.of("/annotated", "/handed-on")) {
            String[] headers = {
                "X-Kind", "small", "X-Kind", "big", "Authorization", login("ann.other+acme.free.CUSTOMER")
            };
            assertThat(isRefused(path + "?mode=a&mode=bulk", headers)).as(path).isTrue();
            assertThat(isRefused(path + "?mode=a", headers)).as(path).isFalse();
        }
    }

    @Test
    void aRoleNamesThePlan() {
        assertThat(Stream.of("ann.a.pro.ADMIN", "bob.a.pro.ADMIN+OPS", "cat.a.ops.USER")
                        .map(user -> limitAt("/staff", "Authorization", login(user))))
                .containsExactly("20", "30", "10");
        assertThat(limitAt("/staff")).isEqualTo("5");
    }

    @Test
    void theNarrowestRangeNamesThePlan() {
        assertThat(Stream.of("192.0.2.1", "10.9.9.9", "10.1.9.9", "10.1.2.3", "2001:db8::1")
                        .map(address -> limitAt("/ranges", "X-Forwarded-For", address)))
                .containsExactly("10", "20", "30", "40", "50");
    }

    @Test
    void aRulesOwnPlanReplacesTheGlobalOne() {
        assertThat(limitAt("/tiers", "Tier", "Pro")).isEqualTo("20");
        assertThat(limitAt("/tiers", "Authorization", login("ann.a.pro.USER"))).isEqualTo("10");
    }
}
