package dev.ratelimit.testing;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Puts two nodes under load through one fault, and records what their clients saw. */
public final class FaultDrill {
    public static final int LIMIT = 20;
    public static final int SENT = 50;

    private static final int CALLERS = 10;
    private static final String RULES = """
            load: {match: /load, key: "header:K", limit: 1000000000/day}
            probe: {match: /probe, key: "header:K", limit: 1000000000/day, on-failure: closed}
            local: {match: /local, key: "header:K", limit: 20/day}
            half: {match: /half, key: "header:K", limit: 20/day}
            open: {match: /open, key: "header:K", limit: 20/day, on-failure: open}
            closed: {match: /closed, key: "header:K", limit: 20/day, on-failure: closed}
            """;

    /**
     * The maps count responses by status.
     *
     * @param servedHalfSpent all that was served, under {@code local}, to a caller who had spent half beforehand
     * @param afterwards for the caller of {@code closed} or {@code open}, once Redis was back
     */
    public record Result(
            Set<Integer> loadStatuses,
            Map<Integer, Long> local,
            Map<Integer, Long> open,
            Map<Integer, Long> closed,
            long servedHalfSpent,
            Map<Integer, Long> afterwards,
            boolean healthSaidDegraded,
            Duration slowest,
            Duration recovery) {}

    private final Fault fault;
    private final Fault.Rig rig;
    private final List<Node> nodes;
    private String caller = "0";

    private FaultDrill(Fault fault, Fault.Rig rig, List<Node> nodes) {
        this.fault = fault;
        this.rig = rig;
        this.nodes = nodes;
    }

    /** The fault lasts for {@code outage} longer than the checks take. */
    public static Result run(Fault fault, Duration timeout, Duration outage, String... properties) throws Exception {
        Fault.Rig rig = fault.rig();
        NodeBuilder builder = Node.withRules(RULES)
                .set(properties)
                .set(rig.properties().toArray(String[]::new))
                .set(
                        "ratelimit.timeout=" + timeout.toMillis() + "ms",
                        "ratelimit.namespace=drill",
                        "ratelimit.redis.connect-timeout=1s",
                        "management.health.redis.enabled=false");
        try {
            if (fault.precedesStart()) {
                rig.begin().run();
                // Nodes that have never reached Redis can't have learned their number.
                builder.set("ratelimit.instances=2");
            }
            try (Node first = builder.web();
                    Node second = builder.web()) {
                return new FaultDrill(fault, rig, List.of(first, second)).drill(outage);
            }
        } finally {
            for (AutoCloseable resource : rig.resources()) {
                resource.close();
            }
        }
    }

    private Result drill(Duration outage) {
        nodes.forEach(node -> node.get("/unlimited"));
        Waits.until(
                "the nodes count each other",
                () -> nodes.stream().allMatch(node -> node.gauge("ratelimit.instances") == 2));
        int spent = fault.precedesStart() ? 0 : LIMIT / 2;
        IntStream.range(0, CALLERS).forEach(each -> nodes.get(0).statuses(spent, "/half", "K", "" + each));
        try (Load load = new Load(
                i -> nodes.get(i % 2).get("/load", "K", "" + i / 2 % CALLERS).status())) {
            CompletableFuture<?> begun = CompletableFuture.runAsync(fault.precedesStart() ? () -> {} : rig.begin());
            if (fault.isOutage()) {
                begun.join();
                Waits.until("both nodes are degraded", () -> nodes.stream().allMatch(Node::isDegraded));
                caller = IntStream.range(0, CALLERS)
                        .mapToObj(String::valueOf)
                        .filter(each -> nodes.get(0).get("/probe", "K", each).status() == 503)
                        .findFirst()
                        .orElseThrow();
            }
            Map<Integer, Long> local = send(load, "/local");
            Map<Integer, Long> open = send(load, "/open");
            Map<Integer, Long> closed = send(load, "/closed");
            long servedHalfSpent = spent + send(load, "/half").getOrDefault(200, 0L);
            Http.Reply health = nodes.get(0).get("/actuator/health");
            begun.join();
            Waits.sleep(outage);
            rig.end().run();
            long usable = System.nanoTime();
            Waits.until(
                    "both nodes use Redis",
                    () -> nodes.stream()
                            .allMatch(node -> node.get("/probe", "K", caller).status() == 200));
            Duration recovery = Duration.ofNanos(System.nanoTime() - usable);
            return new Result(
                    load.statuses(),
                    local,
                    open,
                    closed,
                    servedHalfSpent,
                    send(load, "/open"),
                    health.status() == 200 && health.body().contains("\"degraded\":true"),
                    load.slowest(),
                    recovery);
        }
    }

    private Map<Integer, Long> send(Load load, String path) {
        return IntStream.range(0, SENT)
                .mapToObj(i ->
                        load.timed(() -> nodes.get(i % 2).get(path, "K", caller).status()))
                .collect(Collectors.groupingBy(status -> status, Collectors.counting()));
    }
}
