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

/** Our side of each timed part, as {@link Comparison} runs it. It uses only what the latest release has too. */
public enum Workload {
    MANY("many", Ours.ROOMY, 64, 10_000),
    HOT("hot", Ours.ROOMY, 64, 1),
    SINGLE("single", Ours.ROOMY, 1, 10_000),
    LEASED("leased", "r: {limit: 1000/s burst 100000000000, lease: 1s}", 64, 1),
    REFUSED("refused", "r: {limit: 1/day}", 64, 100),
    MILLION("growth: 1,000,000 callers", "r: {limit: 1/day burst 1000000000}", 64, 1_000_000),
    RULES("growth: 200 rules", Ours.ROOMY + "\n" + HttpRace.otherRules(), 64, 10_000),
    FIXED_WINDOW("algorithms: fixed-window", "r: {limit: 1000000/min, algorithm: fixed-window}", 64, 10_000),
    SLIDING_WINDOW("algorithms: sliding-window", "r: {limit: 1000000/min, algorithm: sliding-window}", 64, 10_000),
    SLIDING_LOG("algorithms: sliding-log", "r: {limit: 5000/min, algorithm: sliding-log}", 64, 10_000),
    LEAKY_BUCKET("algorithms: leaky-bucket", "r: {limit: 1000000000/s, algorithm: leaky-bucket}", 64, 10_000),
    CONCURRENT("algorithms: concurrency", "r: {limit: 100 concurrent}", 64, 10_000),
    CLUSTER("cluster", Ours.ROOMY, 64, 10_000),
    DELAY("delay", Ours.ROOMY, 64, 10_000),
    HTTP("http: 10,000 keys", HttpRace.RULE, 0, 10_000),
    HTTP_HOT("http: one key", HttpRace.RULE, 0, 1),
    HTTP_LEASED("http: one key, leased", HttpRace.RULE.replace("}", ", lease: 1s}"), 0, 1),
    HTTP_RULES("http: 200 rules", HttpRace.RULE + HttpRace.otherRules(), 0, 10_000);

    static final String ROUND = "round";
    static final String END = "end";
    private static final Duration LENGTH = Duration.ofMillis(250);

    private final String title;
    private final String rules;
    private final int threads;
    private final int keys;

    Workload(String title, String rules, int threads, int keys) {
        this.title = title;
        this.rules = rules;
        this.threads = threads;
        this.keys = keys;
    }

    String title() {
        return title;
    }

    boolean isHttp() {
        return threads == 0;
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
        DoubleSupplier perSecond = prepare(onRedis(Node.withRules(rules), resources, servers), resources);
        double seconds = isHttp() ? 1 : (double) LENGTH.toMillis() / 1000;
        return () -> {
            double cpuBefore = Round.cpuSeconds(servers);
            double calls = perSecond.getAsDouble();
            return calls + " " + (Round.cpuSeconds(servers) - cpuBefore) * 1e6 / calls / seconds;
        };
    }

    private DoubleSupplier prepare(NodeBuilder builder, Deque<AutoCloseable> resources) {
        Node node = isHttp() ? builder.with(HttpRace.Trivial.class).web() : builder.plain();
        resources.push(() -> Ours.close(node));
        if (isHttp()) {
            return () -> HttpRace.wrk(node, keys, 1);
        }
        RateLimiter limiter = node.limiter();
        IntPredicate decide = switch (this) {
            case REFUSED ->
                key -> !limiter.tryAcquire("r", Contender.API_KEYS.get(key)).isAllowed();
            case MILLION ->
                key -> limiter.tryAcquire("r", Contender.apiKey(key)).isAllowed();
            case CONCURRENT -> key -> Ours.acquireAndClose(limiter, key);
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

    private NodeBuilder onRedis(NodeBuilder builder, Deque<AutoCloseable> resources, List<RedisCli> servers) {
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
