package dev.ratelimit.bench;

import com.netflix.concurrency.limits.Limiter;
import com.netflix.concurrency.limits.limit.Gradient2Limit;
import com.netflix.concurrency.limits.limit.VegasLimit;
import com.netflix.concurrency.limits.limiter.SimpleLimiter;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.StoreKind;
import jakarta.servlet.Filter;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.ToDoubleFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Floods a real server behind each kind of limit. Every run starts a new server, cold into the overload. */
final class Overload {
    private static final int SETTLE_SECONDS = 10;
    private static final int SECONDS = Integer.getInteger("seconds", 6);
    private static final String ADAPTIVE = "r: {match: /**, limit: adaptive}";

    private record Run(List<OpenLoad.Answer> answers, double fromSeconds) {
        Stream<OpenLoad.Answer> counted() {
            return answers.stream().filter(answer -> answer.atSeconds() >= fromSeconds);
        }

        double goodput() {
            return (double) counted().filter(OpenLoad.Answer::isGood).count() / SECONDS;
        }

        double millis(double quantile) {
            double[] sorted = counted()
                    .filter(OpenLoad.Answer::isGood)
                    .mapToDouble(OpenLoad.Answer::millis)
                    .sorted()
                    .toArray();
            return sorted.length == 0 ? Double.NaN : sorted[(int) (quantile * sorted.length)];
        }

        double percentServed(int traffic) {
            return 100
                    * counted()
                            .filter(answer -> answer.traffic() == traffic)
                            .mapToInt(answer -> answer.isGood() ? 1 : 0)
                            .average()
                            .orElseThrow();
        }

        @Override
        public String toString() {
            return goodput() == 0 ? "0" : String.format(Locale.ROOT, "%.0f (%.0f)", goodput(), millis(0.99));
        }
    }

    private Overload() {}

    private static NodeBuilder ours(String rules) {
        return StoreKind.MEMORY.withRules(rules);
    }

    private static NodeBuilder unlimited() {
        return ours(ADAPTIVE).set("ratelimit.enabled=false");
    }

    private static NodeBuilder fixed(int slots) {
        return ours("r: {match: /**, key: global, limit: " + slots + " concurrent}");
    }

    private static NodeBuilder netflix(com.netflix.concurrency.limits.Limit limit) {
        Limiter<Object> limiter = SimpleLimiter.newBuilder().limit(limit).build();
        return unlimited().bean("netflix", Filter.class, (request, response, chain) -> {
            Optional<Limiter.Listener> listener = limiter.acquire(request);
            if (listener.isEmpty()) {
                ((HttpServletResponse) response).setStatus(503);
                return;
            }
            try {
                chain.doFilter(request, response);
            } finally {
                listener.get().onSuccess();
            }
        });
    }

    private static Run flood(NodeBuilder builder, int settleSeconds, OpenLoad.Traffic... traffic) throws IOException {
        SlowService service = new SlowService();
        try (Node node = service.startOn(builder)) {
            node.get("/none");
            Race.letCompilerCatchUp();
            List<OpenLoad.Answer> answers =
                    OpenLoad.run(node.port(), settleSeconds + SECONDS, List.of(traffic), seconds -> {});
            service.stop();
            return new Run(answers, settleSeconds);
        }
    }

    static void run() throws IOException {
        // For the compiler.
        flood(ours(ADAPTIVE), SETTLE_SECONDS, new OpenLoad.Traffic("/pool", "a", 3000));
        compare("/cpu", "CPU-bound", 100, 3, 8);
        compare("/pool", "Behind a pool", 125, SlowService.CONNECTIONS + 2, 3 * SlowService.CONNECTIONS);
        picture();
    }

    private static void compare(String path, String title, double capacity, int smallLimit, int largeLimit)
            throws IOException {
        Run unloaded = flood(unlimited(), 1, new OpenLoad.Traffic(path, "a", capacity / 10));
        System.out.printf(
                Locale.ROOT,
                "%n### %s: goodput a second, with p99 in ms%n%nUnloaded, p50 is %.0f ms and p99 %.0f ms.%n%n| Load | No limiter | Best fixed limit | Gradient2 | Vegas | `adaptive` |%n|---|--:|--:|--:|--:|--:|%n",
                title,
                unloaded.millis(0.5),
                unloaded.millis(0.99));
        for (int times : new int[] {2, 5, 10}) {
            OpenLoad.Traffic traffic = new OpenLoad.Traffic(path, "a", times * capacity);
            Run small = flood(fixed(smallLimit), 1, traffic);
            Run large = flood(fixed(largeLimit), 1, traffic);
            System.out.printf(
                    "| %d× | %s | %s | %s | %s | %s |%n",
                    times,
                    flood(unlimited(), 2, traffic),
                    small.goodput() > large.goodput() ? small : large,
                    flood(netflix(Gradient2Limit.newDefault()), SETTLE_SECONDS, traffic),
                    flood(netflix(VegasLimit.newDefault()), SETTLE_SECONDS, traffic),
                    flood(ours(ADAPTIVE), SETTLE_SECONDS, traffic));
        }
        Run shared = flood(
                ours(
                        "r: {match: /**, limit: adaptive, fair-by: 'header:Customer', priorities: {critical: /*/checkout}}"),
                SETTLE_SECONDS,
                new OpenLoad.Traffic(path, "flood", 10 * capacity),
                new OpenLoad.Traffic(path + "/checkout", "flood", 0.2 * capacity),
                new OpenLoad.Traffic(path, "quiet", 0.2 * capacity));
        System.out.printf(
                Locale.ROOT,
                "%nBeside a customer who sends 10×, %.1f%% of critical requests and %.1f%% of a quiet customer's are served. Goodput and p99 are %s.%n",
                shared.percentServed(1),
                shared.percentServed(2),
                shared);
    }

    /** Five times the capacity, while half of the pool's connections are lost for ten seconds. */
    private static void picture() throws IOException {
        SlowService service = new SlowService();
        try (Node node = service.startOn(ours(ADAPTIVE))) {
            List<Double> limits = new ArrayList<>();
            List<OpenLoad.Answer> answers =
                    OpenLoad.run(node.port(), 35, List.of(new OpenLoad.Traffic("/pool", "a", 625)), seconds -> {
                        limits.add(node.gauge("ratelimit.adaptive.limit"));
                        if (limits.size() == 150) {
                            new Thread(() -> service.connections().acquireUninterruptibly(SlowService.CONNECTIONS / 2))
                                    .start();
                        } else if (limits.size() == 250) {
                            service.connections().release(SlowService.CONNECTIONS / 2);
                        }
                    });
            Map<Integer, List<OpenLoad.Answer>> served = answers.stream()
                    .filter(OpenLoad.Answer::isGood)
                    .collect(Collectors.groupingBy(answer -> (int) answer.atSeconds()));
            Function<ToDoubleFunction<List<OpenLoad.Answer>>, List<Double>> bySecond = figure -> IntStream.range(0, 35)
                    .mapToObj(second -> served.getOrDefault(second, List.of()))
                    .map(figure::applyAsDouble)
                    .toList();
            Charts.lines(
                    Path.of("docs/overload.svg"),
                    35,
                    List.of(
                            new Charts.Line(
                                    "The limit", limits.stream().limit(350).toList()),
                            new Charts.Line("Requests served within a second, each second", bySecond.apply(List::size)),
                            new Charts.Line(
                                    "Their mean latency, in ms",
                                    bySecond.apply(second -> second.stream()
                                            .mapToDouble(OpenLoad.Answer::millis)
                                            .average()
                                            .orElse(0)))));
        }
    }
}
