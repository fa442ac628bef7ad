package dev.ratelimit.bench;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.Server;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.springframework.cloud.gateway.filter.ratelimit.KeyResolver;
import org.springframework.util.Assert;
import org.springframework.util.StringUtils;
import reactor.core.publisher.Mono;
import reactor.netty.DisposableServer;

/** Our filter beside Gateway's own, under wrk. The other two routes are in a gateway that has our limiter switched off. */
final class GatewayRace {
    private static final String ROUTES = "spring.cloud.gateway.server.webflux.routes";
    private static final int WARM_UP_ROUNDS = 16;
    private static final int KEYS = 10_000;
    // Many short rounds, since a difference between two routes is small beside the changes in a machine's speed.
    private static final int ROUNDS = 6 * Race.ROUNDS + 1;
    private static final int SECONDS = 1;

    private record Entry(String name, Node node, String path, List<Result> results) {}

    private record Result(double micros, double redisCpuMicros) {}

    private GatewayRace() {}

    private static NodeBuilder gateway(String redisUrl, int backendPort, String... filters) {
        NodeBuilder builder = Node.withRules("r: {key: 'header:X-API-Key', limit: 1000/day burst 1000000000}")
                .on(Server.NETTY)
                .set(
                        "spring.cloud.gateway.server.webflux.enabled=true",
                        "spring.cloud.gateway.server.webflux.redis.enabled=true",
                        "spring.cloud.refresh.enabled=true",
                        "spring.data.redis.url=" + redisUrl);
        for (int i = 0; i < filters.length; i++) {
            String route = ROUTES + "[" + i + "].";
            builder.set(
                    route + "id=" + i,
                    route + "uri=http://127.0.0.1:" + backendPort,
                    route + "predicates[0]=Path=/" + i);
            Stream.of(StringUtils.tokenizeToStringArray(filters[i], " "))
                    .forEach(setting -> builder.set(route + "filters[0]" + setting));
        }
        return builder;
    }

    static void run(RedisProcess redis) throws IOException {
        DisposableServer backend = reactor.netty.http.server.HttpServer.create()
                .host("127.0.0.1")
                .handle((request, response) -> response.sendString(Mono.just("pong")))
                .bindNow();
        Node ours = gateway(redis.url(), backend.port(), "=RateLimited=r").bareWeb();
        Node theirs = gateway(
                        redis.url(),
                        backend.port(),
                        "",
                        ".name=RequestRateLimiter .args.key-resolver=#{@apiKey} .args.redis-rate-limiter.replenishRate=10000 .args.redis-rate-limiter.burstCapacity=100000000")
                .bean(
                        "apiKey",
                        KeyResolver.class,
                        exchange -> Mono.justOrEmpty(
                                exchange.getRequest().getHeaders().getFirst("X-API-Key")))
                .set("ratelimit.enabled=false")
                .bareWeb();
        List<Entry> entries = List.of(
                new Entry("No limiter", theirs, "/0", new ArrayList<>()),
                new Entry("`RateLimited`", ours, "/0", new ArrayList<>()),
                new Entry("`RequestRateLimiter`", theirs, "/1", new ArrayList<>()));
        for (int round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
            for (Entry entry : entries) {
                double cpuBefore = Round.cpuSeconds(List.of(redis.cli()));
                double perSecond = HttpRace.wrk(entry.node().url(entry.path()), KEYS, SECONDS);
                if (round >= 0) {
                    entry.results()
                            .add(new Result(
                                    1e6 / perSecond,
                                    (Round.cpuSeconds(List.of(redis.cli())) - cpuBefore) * 1e6 / perSecond / SECONDS));
                } else {
                    Race.letCompilerCatchUp();
                }
            }
        }
        // Gateway's limiter shows -1 when Redis has failed it.
        Assert.state(
                entries.stream()
                        .skip(1)
                        .allMatch(entry -> entry.node()
                                .get(entry.path(), "X-API-Key", "a")
                                .remaining()
                                .matches("\\d+")),
                "A route is not limited");
        List<Result> unlimited = entries.get(0).results();
        System.out.printf(
                "%n### Through Spring Cloud Gateway%n%n| | Requests/s (range) | Added µs | Redis CPU µs |%n|---|--:|--:|--:|%n");
        entries.forEach(entry -> System.out.printf(
                Locale.ROOT,
                "| %s | %s | %.1f | %.1f |%n",
                entry.name(),
                Race.withRange(entry.results(), result -> 1e6 / result.micros()),
                Race.median(
                        IntStream.range(0, ROUNDS).boxed().toList(),
                        round -> entry.results().get(round).micros()
                                - unlimited.get(round).micros()),
                Race.median(entry.results(), Result::redisCpuMicros)));
        Race.profile(() -> HttpRace.wrk(ours.url("/0"), KEYS, 9 * SECONDS));
        Stream.of(ours, theirs).forEach(Ours::close);
        backend.disposeNow();
    }
}
