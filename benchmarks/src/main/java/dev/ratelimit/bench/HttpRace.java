package dev.ratelimit.bench;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.testing.Node;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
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
    private static final int WARM_UP_ROUNDS = 6;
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

    private record Entry(String name, Node node, int keys) {}

    private HttpRace() {}

    private static Node start(String url, String rules, String... properties) {
        return Node.withRules(rules)
                .redis(url)
                .with(Trivial.class)
                .set(properties)
                .web();
    }

    static String otherRules() {
        return IntStream.range(1, 200)
                .mapToObj(i -> "r" + i + ": {match: /other" + i + "/**, limit: 1/s}\n")
                .collect(Collectors.joining());
    }

    static void run(String url) throws IOException {
        Node off = start(url, RULE, "ratelimit.enabled=false");
        Node one = start(url, RULE);
        Node many = start(url, RULE + otherRules());
        Node leased = start(url, RULE, "ratelimit.rules.r.lease=1s");
        List<Entry> entries = List.of(
                new Entry("Unlimited", off, 10_000),
                new Entry("10,000 keys", one, 10_000),
                new Entry("One key", one, 1),
                new Entry("One key, leased", leased, 1),
                new Entry("10,000 keys, 200 rules", many, 10_000));

        Map<String, List<Double>> rounds = new LinkedHashMap<>();
        for (int round = -WARM_UP_ROUNDS; round < Race.ROUNDS; round++) {
            for (Entry entry : entries) {
                double perSecond = wrk(entry.node(), entry.keys(), 3);
                if (round >= 0) {
                    rounds.computeIfAbsent(entry.name(), name -> new ArrayList<>())
                            .add(perSecond);
                }
            }
        }
        double unlimited = Race.median(requireNonNull(rounds.get("Unlimited")), Double::doubleValue);
        System.out.printf("%n### HTTP, 64 connections%n%n| | Requests/s (range) | Of unlimited |%n|---|--:|--:|%n");
        rounds.forEach((name, results) -> System.out.printf(
                "| %s | %s | %.0f%% |%n",
                name,
                Race.withRange(results, Double::doubleValue),
                100 * Race.median(results, Double::doubleValue) / unlimited));
        Race.profile(() -> IntStream.range(0, 3).forEach(i -> wrk(one, 10_000, 3)));
        Stream.of(off, one, many, leased).forEach(Ours::close);
    }

    static double wrk(Node node, int keys, int seconds) {
        return wrk(node.url("/ping"), keys, seconds);
    }

    static double wrk(String url, int keys, int seconds) {
        try {
            Path script = Files.writeString(Files.createTempFile("ratelimit", ".lua"), SCRIPT);
            Process wrk = new ProcessBuilder(
                            "wrk", "-t1", "-c64", "-d" + seconds + "s", "-s", script.toString(), url, "--", "" + keys)
                    .redirectErrorStream(true)
                    .start();
            String output = new String(wrk.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
            Files.delete(script);
            Matcher rate = Pattern.compile("Requests/sec:\\s+([\\d.]+)").matcher(output);
            Assert.state(rate.find() && !output.contains("Non-2xx"), output);
            return Double.parseDouble(rate.group(1));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
