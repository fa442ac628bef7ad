package dev.ratelimit.bench;

import dev.ratelimit.RateLimiter;
import dev.ratelimit.testing.FaultyLink;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.RedisCli;
import dev.ratelimit.testing.RedisCluster;
import dev.ratelimit.testing.RedisProcess;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** The parts of the benchmark, by name. */
public final class Benchmarks {
    private static final List<String> SPEED = List.of(
            "local",
            "many",
            "hot",
            "async",
            "async-hot",
            "mix",
            "single",
            "leased",
            "refused",
            "http",
            "webflux",
            "gateway",
            "memory",
            "growth",
            "algorithms",
            "cluster",
            "delay",
            "rules",
            "sharing");
    private static final int THREADS = 64;
    private static final Driver BLOCKING = Driver.threads(THREADS);
    private static final Driver ASYNC = Driver.inFlight(512);
    private static final int KEYS = 10_000;
    private static final int MILLION = 1_000_000;

    private Benchmarks() {}

    /** A run that fails leaves servers and clients behind, whose threads would keep the JVM alive. */
    static void exitOnFailure() {
        Thread.currentThread().setUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            System.exit(1);
        });
    }

    public static void main(String[] parts) throws Exception {
        exitOnFailure();
        for (String part : parts.length == 0 ? SPEED : List.of(parts)) {
            try (RedisProcess redis = new RedisProcess().start()) {
                run(part, redis);
            }
        }
    }

    private static void run(String part, RedisProcess redis) throws Exception {
        String url = redis.url();
        List<RedisCli> servers = List.of(redis.cli());
        switch (part) {
            case "async" ->
                Charts.bars(
                        Path.of("docs/speed.svg"),
                        "Exact decisions a second, with 512 calls in flight on 10,000 keys",
                        Race.run("512 in flight, 10,000 keys", ASYNC, KEYS, servers, exact(url)));
            case "async-hot" ->
                Race.run(
                        "512 in flight, one key",
                        ASYNC,
                        1,
                        servers,
                        Ours.on(url, "ratelimit", Ours.ROOMY),
                        Peers.bucket4jBatching(url),
                        Peers.redisson(url),
                        Peers.gateway(url));
            case "mix" -> RuleMix.run(redis);
            case "virtual" ->
                Race.run("512 virtual threads, 10,000 keys", Driver.virtualThreads(512), KEYS, servers, exact(url));
            case "local" -> InProcess.print();
            case "webflux" -> HttpRace.onWebFlux(url);
            case "starter" -> HttpRace.ofBucket4jsStarter(redis.port());
            case "many" -> Race.run("64 threads, 10,000 keys", BLOCKING, KEYS, servers, exact(url));
            case "hot" -> Race.run("64 threads, one key", BLOCKING, 1, servers, exact(url));
            case "single" -> Race.run("One thread", Driver.threads(1), KEYS, servers, exact(url));
            case "leased" -> {
                Race.run(
                        "64 threads, one key, not exact",
                        BLOCKING,
                        1,
                        servers,
                        Ours.on(url, "ratelimit, leased", "r: {limit: 1000/s burst 100000000000, lease: 1s}"),
                        Peers.bucket4jDelayed(url));
                Footprints.leaseAccuracy(url);
            }
            case "refused" -> refused(url, servers);
            case "http" -> HttpRace.run(url);
            case "gateway" -> GatewayRace.run(redis);
            case "memory" -> Footprints.redisBytes(redis.cli());
            case "growth" -> growth(redis);
            case "algorithms" -> algorithms(url, servers);
            case "cluster" -> cluster(redis);
            case "delay" -> {
                try (FaultyLink link = new FaultyLink(redis.port())) {
                    link.delayReplies(Duration.ofMillis(1));
                    Race.run("64 threads, 10,000 keys, 1 ms away", BLOCKING, KEYS, servers, exact(link.url()));
                }
            }
            case "postgres" -> PostgresRace.run();
            case "postgres-growth" -> PostgresRace.growth();
            case "postgres-size" -> PostgresRace.size();
            case "billing" -> BillingCost.run(redis);
            case "insight" -> InsightCost.run(redis);
            case "changes" -> ChangesCost.run(redis);
            case "overload" -> Overload.run();
            case "sharing" -> SharingCost.run(redis);
            case "compare" -> Comparison.run();
            case "lines" -> Lines.print(url);
            case "garbage" -> Garbage.print();
            case "ratios" -> Ratios.print();
            case "rules" -> StartUp.print();
            case "entrances" -> Entrances.print();
            case "faults" -> FaultTable.print();
            case "picture" -> AlgorithmPicture.draw(Path.of("docs/algorithms.svg"));
            default ->
                throw new IllegalArgumentException("There is no part '" + part + "'. scripts/bench --help lists them.");
        }
    }

    private static void refused(String url, List<RedisCli> servers) throws Exception {
        NodeBuilder builder = Node.withRules("r: {limit: 1/day}").redis(url);
        try (Node node = builder.plain()) {
            Contender.API_KEYS.subList(0, 100).forEach(key -> node.served(1, "r", key));
        }
        Race.run(
                "64 threads, 100 refused keys",
                BLOCKING,
                100,
                servers,
                Ours.of("ratelimit", builder, Contender.API_KEYS::get, false));
    }

    private static Contender[] exact(String url) {
        return new Contender[] {
            Ours.on(url, "ratelimit", Ours.ROOMY),
            Peers.bucket4j(url),
            Peers.bucket4jBatching(url),
            Peers.redisson(url),
            Peers.gateway(url),
            Peers.ping(url)
        };
    }

    /** The million callers get a server of their own, so that its size weighs on them alone. */
    private static void growth(RedisProcess small) throws Exception {
        try (RedisProcess large = new RedisProcess().start()) {
            String rules = IntStream.range(1, 200)
                    .mapToObj(i -> "\nr" + i + ": {limit: 1/s}")
                    .collect(Collectors.joining("", Ours.ROOMY, ""));
            Contender million = Ours.of(
                    "1,000,000 callers",
                    Node.withRules("r: {limit: 1/day burst 1000000000}").redis(large.url()),
                    Contender::apiKey,
                    true);
            double heapBefore = Footprints.heapMegabytes();
            Parallel.map(
                    THREADS,
                    1000,
                    block -> IntStream.range(block * 1000, block * 1000 + 1000).allMatch(million.decide()));
            System.out.printf(
                    Locale.ROOT,
                    "%nThe heap holds %.1f MB before a million callers, and %.1f MB after.%n",
                    heapBefore,
                    Footprints.heapMegabytes());
            IntFunction<String> few = key -> Contender.apiKey(key % KEYS);
            Race.run(
                    "Growth, 64 threads",
                    BLOCKING,
                    MILLION,
                    List.of(small.cli(), large.cli()),
                    million,
                    Ours.of("10,000 callers", Node.withRules(Ours.ROOMY).redis(small.url()), few, true),
                    Ours.of("10,000 callers, 200 rules", Node.withRules(rules).redis(small.url()), few, true));
        }
    }

    private static void algorithms(String url, List<RedisCli> servers) throws Exception {
        Node slots = Node.withRules("r: {limit: 100 concurrent}").redis(url).plain();
        RateLimiter limiter = slots.limiter();
        Race.run(
                "Algorithms, 64 threads, 10,000 keys",
                BLOCKING,
                KEYS,
                servers,
                Ours.on(url, "token-bucket", Ours.ROOMY),
                Ours.on(url, "fixed-window", "r: {limit: 1000000/min, algorithm: fixed-window}"),
                Ours.on(url, "sliding-window", "r: {limit: 1000000/min, algorithm: sliding-window}"),
                Ours.on(url, "sliding-log", "r: {limit: 5000/min, algorithm: sliding-log}"),
                Ours.on(url, "leaky-bucket, no waiting", "r: {limit: 1000000000/s, algorithm: leaky-bucket}"),
                new Contender(
                        "concurrent, with release",
                        key -> Ours.acquireAndClose(limiter, Contender.API_KEYS.get(key)),
                        () -> Ours.close(slots)));
    }

    private static void cluster(RedisProcess single) throws Exception {
        try (RedisCluster cluster = new RedisCluster()) {
            // A replica would take processor time from the masters beside it.
            cluster.replica().kill();
            Race.run(
                    "Cluster, 64 threads, 10,000 keys",
                    BLOCKING,
                    KEYS,
                    List.of(
                            single.cli(),
                            cluster.master(0).cli(),
                            cluster.master(1).cli(),
                            cluster.master(2).cli()),
                    Stream.concat(
                                    Stream.of(
                                            Ours.of(
                                                    "Three masters",
                                                    Node.withRules(Ours.ROOMY).set(cluster.property()),
                                                    Contender.API_KEYS::get,
                                                    true),
                                            Ours.on(single.url(), "One server", Ours.ROOMY)),
                                    Peers.onCluster(cluster.master(0).url()).stream())
                            .toArray(Contender[]::new));
        }
    }
}
