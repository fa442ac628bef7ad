package dev.ratelimit.bench;

import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Jvm;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Server;
import jakarta.servlet.Filter;
import jakarta.servlet.http.HttpServletResponse;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.springframework.util.Assert;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Whole applications under wrk. The baseline has the limiter switched off, so it has no filter at all. */
final class HttpRace {
    static final String RULE = "r: {match: /ping, key: 'header:X-API-Key', limit: 1000/day burst 1000000000}\n";
    private static final int WARM_UP_ROUNDS = Options.warmUpRounds(12);
    private static final String SCRIPT = """
            local requests, at = {}, 0
            function init(args)
              for i = 1, tonumber(args[1]) do requests[i] = wrk.format(nil, nil, {['X-API-Key'] = string.format('key_%036d', i)}) end
            end
            function request()
              at = at % #requests + 1
              return requests[at]
            end
            """;

    @RestController
    static class Trivial {
        @GetMapping("/ping")
        String ping() {
            return "pong";
        }
    }

    record Entry(String name, Http node, int keys) {}

    record Served(long requests, double perSecond) {}

    private HttpRace() {}

    private static Node start(String url, String rules, String... properties) {
        return Node.withRules(rules)
                .redis(url)
                .with(Trivial.class)
                .set(properties)
                .web();
    }

    static Node start(Server server, String rules, String... properties) {
        return Node.withRules(rules)
                .on(server)
                .with(Trivial.class)
                .set(properties)
                .web();
    }

    /** Gives the node back, once it is seen to limit the endpoint. */
    static Node limiting(Node node) {
        Assert.state(!node.get("/ping", "X-API-Key", "a").remaining().isEmpty(), "The starter limits nothing");
        return node;
    }

    static Node waitingFor(Contender ping) {
        return withFilter((request, response, chain) -> {
            Assert.state(ping.decide().test(0), "Redis did not answer");
            chain.doFilter(request, response);
        });
    }

    /** With no limiter, to show what any limiter must cost. */
    private static Node withFilter(Filter filter) {
        return new NodeBuilder()
                .set("ratelimit.enabled=false")
                .bean("filter", Filter.class, filter)
                .with(Trivial.class)
                .web();
    }

    static String otherRules() {
        return IntStream.range(1, 200)
                .mapToObj(i -> "r" + i + ": {match: /other" + i + "/**, limit: 1/s}\n")
                .collect(Collectors.joining());
    }

    static void run(String url) throws Exception {
        Node off = start(url, RULE, "ratelimit.enabled=false");
        Node one = start(url, RULE);
        Node inMemory = start(url, RULE, "ratelimit.store=memory");
        Node many = start(url, RULE + otherRules());
        Node leased = start(url, RULE, "ratelimit.rules.r.lease=1s");
        Node headersOnly = withFilter((request, response, chain) -> {
            Stream.of("X-RateLimit-Limit", "X-RateLimit-Remaining", "X-RateLimit-Reset")
                    .forEach(name -> ((HttpServletResponse) response).setHeader(name, "1000000000"));
            chain.doFilter(request, response);
        });
        Contender ping = Peers.ping(url);
        Node pingOnly = waitingFor(ping);
        List<double[]> rounds = race(
                "Tomcat",
                new Entry("Unlimited", off, 10_000),
                new Entry("Exact", one, 10_000),
                new Entry("In memory", inMemory, 10_000),
                new Entry("Exact, one key", one, 1),
                new Entry("Leased, one key", leased, 1),
                new Entry("Exact, 200 rules", many, 10_000),
                new Entry("A filter that only writes the three headers", headersOnly, 10_000),
                new Entry("A filter that only waits for a PING", pingOnly, 10_000));
        System.out.printf(
                "%nExact, against the filter that waits for a PING: %s%n",
                Race.withMiddleHalf(rounds, round -> round[1] / round[round.length - 1]));
        Race.profile(() -> Stream.of(one, inMemory).forEach(node -> wrk(node, 10_000, 4)));
        Stream.of(off, one, inMemory, many, leased, headersOnly, pingOnly).forEach(Ours::close);
        ping.resources().close();
    }

    static void onWebFlux(String url) throws IOException {
        List<Node> nodes = Stream.of("ratelimit.enabled=false", "ratelimit.store=redis", "ratelimit.store=memory")
                .map(setting -> Node.withRules(RULE)
                        .redis(url)
                        .on(Server.NETTY)
                        .with(Trivial.class)
                        .set(setting)
                        .web())
                .toList();
        race(
                "WebFlux",
                new Entry("Unlimited", nodes.get(0), 10_000),
                new Entry("Exact", nodes.get(1), 10_000),
                new Entry("In memory", nodes.get(2), 10_000));
        Race.profile(() -> wrk(nodes.get(1), 10_000, 6));
        nodes.forEach(Ours::close);
    }

    /** That starter needs Boot 3, so it runs in JVMs of its own, from the application that {@code scripts/bench} builds. */
    static void ofBucket4jsStarter(int redisPort) throws IOException {
        Path application = Path.of("benchmarks/peer-starter/target");
        String classpath = application.resolve("classes")
                + File.pathSeparator
                + Files.readString(application.resolve("classpath"));
        List<Process> jvms = new ArrayList<>();
        try {
            List<Http> nodes = new ArrayList<>();
            for (boolean enabled : new boolean[] {false, true}) {
                Process jvm = new ProcessBuilder(
                                Jvm.java(),
                                "-Xms1g",
                                "-Xmx1g",
                                "-cp",
                                classpath,
                                "com.example.peer.Peer",
                                "--bucket4j.enabled=" + enabled,
                                "--redis.port=" + redisPort)
                        .redirectErrorStream(true)
                        .start();
                jvms.add(jvm);
                nodes.add(new Http(Integer.parseInt(Jvm.answer(jvm))));
            }
            Assert.state(
                    !nodes.get(1)
                            .get("/ping", "X-API-Key", "a")
                            .header("X-Rate-Limit-Remaining")
                            .isEmpty(),
                    "The starter limits nothing");
            race(
                    "bucket4j-spring-boot-starter on Tomcat",
                    new Entry("Unlimited", nodes.get(0), 10_000),
                    new Entry("Exact", nodes.get(1), 10_000),
                    new Entry("Exact, one key", nodes.get(1), 1));
        } finally {
            jvms.forEach(Process::destroy);
        }
    }

    /** The first entry is the baseline. A share is the median of the rounds' own ratios, which a slow spell moves least. */
    private static List<double[]> race(String server, Entry... entries) {
        List<double[]> rounds = rounds(entries);
        System.out.printf(
                "%n### %s, 64 connections%n%n| | Requests/s (range) | Of unlimited |%n|---|--:|--:|%n", server);
        IntStream.range(0, entries.length)
                .forEach(i -> System.out.printf(
                        "| %s | %s | %.0f%% |%n",
                        entries[i].name(),
                        Race.withRange(rounds, round -> round[i]),
                        100 * Race.median(rounds, round -> round[i] / round[0])));
        return rounds;
    }

    /** Gives the requests a second of each entry, for every round. */
    static List<double[]> rounds(Entry... entries) {
        List<double[]> rounds = new ArrayList<>();
        for (int round = -WARM_UP_ROUNDS; round < 2 * Race.ROUNDS + 1; round++) {
            double[] perSecond = new double[entries.length];
            for (int i = 0; i < entries.length; i++) {
                perSecond[i] = wrk(entries[i].node(), entries[i].keys(), 1);
                if (round < 0) {
                    Race.letCompilerCatchUp();
                }
            }
            if (round >= 0) {
                rounds.add(perSecond);
            }
        }
        return rounds;
    }

    static double wrk(Http node, int keys, int seconds) {
        return wrk(node.url("/ping"), keys, seconds);
    }

    static double wrk(String url, int keys, int seconds) {
        return load(url, keys, seconds).perSecond();
    }

    static Served load(String url, int keys, int seconds) {
        try {
            Path script = Files.writeString(Files.createTempFile("ratelimit", ".lua"), SCRIPT);
            Process wrk = new ProcessBuilder(
                            "wrk", "-t1", "-c64", "-d" + seconds + "s", "-s", script.toString(), url, "--", "" + keys)
                    .redirectErrorStream(true)
                    .start();
            String output = new String(wrk.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
            Files.delete(script);
            Matcher rate = Pattern.compile("(?s)(\\d+) requests in .*Requests/sec:\\s+([\\d.]+)")
                    .matcher(output);
            Assert.state(rate.find() && !output.contains("Non-2xx"), output);
            return new Served(Long.parseLong(rate.group(1)), Double.parseDouble(rate.group(2)));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
