package dev.ratelimit.bench;

import dev.ratelimit.bench.OpenLoad.Traffic;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Server;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.ToDoubleFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Floods real servers behind each kind of limit. Every run starts a new server, cold into its traffic. */
final class Overload {
    private static final int SETTLED = 6;
    private static final int END = SETTLED + Integer.getInteger("seconds", 6);
    private static final String SHARED = ", fair-by: 'header:Customer', priorities: {critical: /*/checkout}";

    /** The fixed limit is three times the width, which is the most that keeps the 99th percentile within five call times. */
    private record Work(String title, String path, double capacity, int fixedLimit) {
        Traffic at(double timesCapacity) {
            return new Traffic(path, "flood", timesCapacity * capacity);
        }
    }

    private static final Work POOL = new Work("Pool", "/pool/query?ms=80", 125, 3 * SlowService.CONNECTIONS);
    private static final Work CPU = new Work("CPU", "/cpu/quick?ms=20", 100, 6);
    private static final Work INLINE = new Work("CPU inline", "/inline?ms=20", 100, 6);

    private Overload() {}

    static void run() throws IOException {
        System.out.printf(
                "%n| Server | Case | Fixed limit | Gradient2 | Vegas | `adaptive` |%n|---|---|--:|--:|--:|--:|%n");
        for (Server server : List.of(Server.TOMCAT, Server.NETTY)) {
            // For the compiler.
            Flood.of(server, Limiting.ADAPTIVE.on(server, 0, ""), SETTLED, 1, POOL.at(20));
            row(server, "Healthy: % served", 200, "", Overload::healthy);
            for (Work work : List.of(POOL, CPU)) {
                for (int times : new int[] {2, 10}) {
                    row(
                            server,
                            work.title() + " " + times + "x: goodput (p99); last late s; % served after",
                            work.fixedLimit(),
                            "",
                            (on, builder) -> flooded(on, builder, work, times));
                }
                row(
                        server,
                        work.title() + " shared: % of critical, % of quiet served",
                        work.fixedLimit(),
                        SHARED,
                        (on, builder) -> shared(on, builder, work));
            }
            row(server, "CPU mixed 5x: goodput (p99) at 10 ms, at 200 ms", CPU.fixedLimit(), "", Overload::mixed);
            if (server == Server.NETTY || Runtime.version().feature() >= 21) {
                row(
                        server,
                        "CPU on event loops or virtual threads 5x: goodput (p99); last late s; % served after",
                        CPU.fixedLimit(),
                        "",
                        (on, builder) -> flooded(
                                on, builder.set("spring.threads.virtual.enabled=" + (on != Server.NETTY)), INLINE, 5));
            }
        }
        if (Options.isWanted("picture")) {
            picture();
        }
    }

    private static void row(
            Server server, String title, int fixedLimit, String settings, BiFunction<Server, NodeBuilder, String> run) {
        List<String> cells = Stream.of(Limiting.values())
                .map(limiting -> limiting.takes(settings) && Options.isWanted(server + " " + title + " " + limiting)
                        ? run.apply(server, limiting.on(server, fixedLimit, settings))
                        : "")
                .toList();
        if (!cells.stream().allMatch(String::isEmpty)) {
            System.out.printf("| %s | %s | %s |%n", server, title, String.join(" | ", cells));
        }
    }

    /** Calls of 4 s from the start, then twice as many, and then the quick route turns twenty times as slow. */
    private static String healthy(Server server, NodeBuilder builder) {
        Traffic slow = new Traffic("/sleep/slow?ms=4000", "a", 12);
        Flood flood = Flood.of(
                server,
                builder,
                16,
                10,
                slow,
                slow.between(5, 16),
                new Traffic("/sleep/quick?ms=10", "a", 200).between(0, 10),
                new Traffic("/sleep/quick?ms=200", "a", 200).between(10, 16));
        return String.format(Locale.ROOT, "%.1f", flood.percentServed());
    }

    /** After a large flood come pages of 12 requests each. */
    private static String flooded(Server server, NodeBuilder builder, Work work, int times) {
        int seconds = times > 2 ? END + 7 : END;
        Flood flood = Flood.of(
                server,
                builder,
                seconds,
                1,
                work.at(times).between(0, END),
                new Traffic(work.path(), "a", 24, END + 0.5, seconds, 12));
        return String.format(
                        Locale.ROOT,
                        "%s; %.1f",
                        flood.between(SETTLED, END),
                        flood.ofTraffic(0).lastLateSeconds())
                + (seconds > END
                        ? String.format(
                                Locale.ROOT,
                                "; %.0f",
                                flood.between(END + 5, seconds).percentServed())
                        : "");
    }

    private static String shared(Server server, NodeBuilder builder, Work work) {
        Flood flood = Flood.of(
                        server,
                        builder,
                        END,
                        1,
                        work.at(10),
                        new Traffic(
                                work.path().replaceFirst("/\\w+\\?", "/checkout?"), "flood", 0.15 * work.capacity()),
                        new Traffic(work.path(), "quiet", 0.15 * work.capacity()))
                .between(SETTLED, END);
        return String.format(
                Locale.ROOT,
                "%.0f, %.0f",
                flood.ofTraffic(1).percentServed(),
                flood.ofTraffic(2).percentServed());
    }

    private static String mixed(Server server, NodeBuilder builder) {
        Flood flood = Flood.of(
                        server,
                        builder,
                        END + SETTLED,
                        5,
                        new Traffic("/cpu/quick?ms=10", "a", 310),
                        new Traffic("/cpu/slow?ms=200", "a", 35))
                .between(SETTLED, END + SETTLED);
        return flood.ofTraffic(0) + ", " + flood.ofTraffic(1);
    }

    /** Five times the capacity, while half of the pool's connections are lost for ten seconds. */
    private static void picture() throws IOException {
        try (SlowService service = new SlowService(Server.TOMCAT, Limiting.ADAPTIVE.on(Server.TOMCAT, 0, ""))) {
            Node node = service.node();
            List<Double> limits = new ArrayList<>();
            List<OpenLoad.Answer> answers = OpenLoad.run(node.port(), 35, 1, List.of(POOL.at(5)), seconds -> {
                limits.add(Math.min(50, node.gauge("ratelimit.adaptive.limit")));
                if (limits.size() == 150) {
                    new Thread(() -> service.connections().acquireUninterruptibly(SlowService.CONNECTIONS / 2)).start();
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
                                    "The limit, up to 50",
                                    limits.stream().limit(350).toList()),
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
