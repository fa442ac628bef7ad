package dev.ratelimit.bench;

import dev.ratelimit.RateLimiter;
import dev.ratelimit.testing.FaultyLink;
import dev.ratelimit.testing.Jvm;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.RedisCli;
import dev.ratelimit.testing.RedisCluster;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.Server;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.function.DoubleSupplier;
import java.util.function.IntPredicate;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** Our side of each timed part, as {@link Comparison} runs it. It uses only what the earlier builds have too. */
public enum Workload {
    MANY("many", Ours.ROOMY, Entrance.THREADS, 10_000),
    HOT("hot", Ours.ROOMY, Entrance.THREADS, 1),
    SINGLE("single", Ours.ROOMY, Entrance.THREADS, 10_000),
    MEMORY("in memory", Ours.ROOMY, Entrance.THREADS, 10_000),
    LEASED("leased", "r: {limit: 1000/s burst 100000000000, lease: 1s}", Entrance.THREADS, 1),
    REFUSED("refused", "r: {limit: 1/day}", Entrance.THREADS, 100),
    MILLION("growth: 1,000,000 callers", "r: {limit: 1/day burst 1000000000}", Entrance.THREADS, 1_000_000),
    RULES("growth: 200 rules", Ours.ROOMY + "\n" + HttpRace.otherRules(), Entrance.THREADS, 10_000),
    FIXED_WINDOW(
            "algorithms: fixed-window", "r: {limit: 1000000/min, algorithm: fixed-window}", Entrance.THREADS, 10_000),
    SLIDING_WINDOW(
            "algorithms: sliding-window",
            "r: {limit: 1000000/min, algorithm: sliding-window}",
            Entrance.THREADS,
            10_000),
    SLIDING_LOG("algorithms: sliding-log", "r: {limit: 5000/min, algorithm: sliding-log}", Entrance.THREADS, 10_000),
    LEAKY_BUCKET(
            "algorithms: leaky-bucket", "r: {limit: 1000000000/s, algorithm: leaky-bucket}", Entrance.THREADS, 10_000),
    CONCURRENT("algorithms: concurrency", "r: {limit: 100 concurrent}", Entrance.THREADS, 10_000),
    FAIR("algorithms: fair-by", "r: {limit: 1000000/s burst 100000000, fair-by: user}", Entrance.THREADS, 100),
    CLUSTER("cluster", Ours.ROOMY, Entrance.THREADS, 10_000),
    DELAY("delay", Ours.ROOMY, Entrance.THREADS, 10_000),
    ASYNC("async: 10,000 keys", Ours.ROOMY, Entrance.ASYNC, 10_000),
    ASYNC_HOT("async: one key", Ours.ROOMY, Entrance.ASYNC, 1),
    HTTP("http: 10,000 keys", HttpRace.RULE, Entrance.TOMCAT, 10_000),
    HTTP_MEMORY("http: in memory", HttpRace.RULE, Entrance.TOMCAT, 10_000),
    HTTP_HOT("http: one key", HttpRace.RULE, Entrance.TOMCAT, 1),
    HTTP_LEASED("http: one key, leased", HttpRace.RULE.replace("}", ", lease: 1s}"), Entrance.TOMCAT, 1),
    HTTP_RULES("http: 200 rules", HttpRace.RULE + HttpRace.otherRules(), Entrance.TOMCAT, 10_000),
    WEBFLUX("webflux: 10,000 keys", HttpRace.RULE, Entrance.WEBFLUX, 10_000),
    WEBFLUX_MEMORY("webflux: in memory", HttpRace.RULE, Entrance.WEBFLUX, 10_000);

    /** How calls reach the limiter. */
    enum Entrance {
        THREADS,
        ASYNC,
        TOMCAT,
        WEBFLUX
    }

    static final String ROUND = "round";
    static final String END = "end";
    private static final Duration LENGTH = Duration.ofMillis(250);

    private final String title;
    private final String rules;
    private final Entrance entrance;
    private final int keys;

    Workload(String title, String rules, Entrance entrance, int keys) {
        this.title = title;
        this.rules = rules;
        this.entrance = entrance;
        this.keys = keys;
    }

    String title() {
        return title;
    }

    Entrance entrance() {
        return entrance;
    }

    boolean isReactive() {
        return entrance == Entrance.ASYNC || entrance == Entrance.WEBFLUX;
    }

    boolean isInMemory() {
        return this == MEMORY || this == HTTP_MEMORY || this == WEBFLUX_MEMORY;
    }

    boolean isHttp() {
        return entrance == Entrance.TOMCAT || entrance == Entrance.WEBFLUX;
    }

    /** Takes orders from standard input: a workload's name, rounds, and its end. */
    public static void main(String[] arguments) throws Exception {
        BufferedReader orders = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        Deque<AutoCloseable> resources = new ArrayDeque<>();
        Supplier<String> round = () -> "";
        Benchmarks.exitOnFailure();
        for (String order; (order = orders.readLine()) != null; ) {
            while (order.equals(END) && !resources.isEmpty()) {
                resources.pop().close();
            }
            round = order.equals(ROUND) || order.equals(END)
                    ? round
                    : valueOf(order).prepare(resources);
            Jvm.tell(order.equals(ROUND) ? round.get() : order);
        }

        System.exit(0);
    }

    /** A round answers with its calls a second, and Redis's CPU time for each in microseconds. */
    private Supplier<String> prepare(Deque<AutoCloseable> resources) {
        List<RedisCli> servers = new ArrayList<>();
        DoubleSupplier perSecond = prepare(withStore(Node.withRules(rules), resources, servers), resources);
        double seconds = isHttp() ? 1 : (double) LENGTH.toMillis() / 1000;
        return () -> {
            double cpuBefore = Round.cpuSeconds(servers);
            double calls = perSecond.getAsDouble();
            return calls + " " + (Round.cpuSeconds(servers) - cpuBefore) * 1e6 / calls / seconds;
        };
    }

    private DoubleSupplier prepare(NodeBuilder builder, Deque<AutoCloseable> resources) {
        if (entrance == Entrance.ASYNC) {
            Contender ours = Ours.of(title, builder, Contender.API_KEYS::get, true);
            resources.push(ours.resources());
            return () -> Round.run(ours, Driver.inFlight(512), keys, LENGTH, List.of())
                    .perSecond();
        }
        builder.on(entrance == Entrance.WEBFLUX ? Server.NETTY : Server.TOMCAT);
        Node node = isHttp()
                ? HttpRace.limiting(builder.with(HttpRace.Trivial.class).web())
                : builder.plain();
        resources.push(() -> Ours.close(node));
        if (isHttp()) {
            return () -> HttpRace.wrk(node, keys, 1);
        }
        int threads = this == SINGLE ? 1 : 64;
        RateLimiter limiter = node.limiter();
        IntPredicate decide = switch (this) {
            case REFUSED ->
                key -> !limiter.tryAcquire("r", Contender.API_KEYS.get(key)).isAllowed();
            case MILLION ->
                key -> limiter.tryAcquire("r", Contender.apiKey(key)).isAllowed();
            case CONCURRENT -> key -> Ours.acquireAndClose(limiter, Contender.API_KEYS.get(key));
            default ->
                key -> limiter.tryAcquire("r", Contender.API_KEYS.get(key)).isAllowed();
        };
        if (this == REFUSED || this == MILLION) {
            Parallel.map(
                    threads,
                    100,
                    block -> IntStream.range(block * keys / 100, (block + 1) * keys / 100)
                            .filter(decide)
                            .count());
        }
        return () -> Round.run(new Contender(title, decide, node), Driver.threads(threads), keys, LENGTH, List.of())
                .perSecond();
    }

    private NodeBuilder withStore(NodeBuilder builder, Deque<AutoCloseable> resources, List<RedisCli> servers) {
        if (isInMemory()) {
            return builder.set("ratelimit.store=memory");
        }
        if (this == CLUSTER) {
            RedisCluster cluster = new RedisCluster();
            resources.push(cluster);
            cluster.replica().kill();
            IntStream.range(0, 3)
                    .forEach(master -> servers.add(cluster.master(master).cli()));
            return builder.set(cluster.property());
        }
        RedisProcess redis = new RedisProcess().start();
        resources.push(redis);
        servers.add(redis.cli());
        if (this != DELAY) {
            return builder.redis(redis.url());
        }
        FaultyLink link = new FaultyLink(redis.port());
        resources.push(link);
        link.delayReplies(Duration.ofMillis(1));
        return builder.redis(link.url());
    }
}
