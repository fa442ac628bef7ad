package dev.ratelimit.bench;

import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Jvm;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.Waits;
import java.io.ByteArrayInputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jacoco.agent.rt.RT;
import org.jacoco.core.analysis.Analyzer;
import org.jacoco.core.analysis.CoverageBuilder;
import org.jacoco.core.analysis.ISourceFileCoverage;
import org.jacoco.core.data.ExecutionData;
import org.jacoco.core.tools.ExecFileLoader;
import org.springframework.util.Assert;
import tools.jackson.databind.json.JsonMapper;

/**
 * How much of the library's source one allowed request runs, on any thread, as JaCoCo counts it. Background threads can
 * only add to a count, so a figure is the least of several requests.
 */
public final class Lines {
    private static final String RULE = System.getProperty("rule", "{match: /ping, key: ip, limit: 1000000/min}");
    private static final int WARM_UP_REQUESTS = 200;
    private static final int REQUESTS = 21;
    private static final Duration SETTLING = Duration.ofMillis(20);
    private static final Pattern AT_WORK =
            Pattern.compile("dev\\.ratelimit\\.(?!testing)|org\\.apache\\.coyote\\.|reactor\\.core\\.publisher\\.");
    private static final String AGENT_OPTIONS =
            "=output=none,includes=dev.ratelimit.*,excludes=dev.ratelimit.bench.*:dev.ratelimit.testing.*:*$$*";

    private enum Case {
        TOMCAT_NO_RULE("Tomcat, no rule matches", Server.TOMCAT, "memory", false),
        TOMCAT_MEMORY("Tomcat, in memory", Server.TOMCAT, "memory", true),
        TOMCAT_REDIS("Tomcat, on Redis", Server.TOMCAT, "redis", true),
        WEBFLUX_MEMORY("WebFlux, in memory", Server.NETTY, "memory", true),
        WEBFLUX_REDIS("WebFlux, on Redis", Server.NETTY, "redis", true);

        private final String title;
        private final Server server;
        private final String store;
        private final boolean matches;

        Case(String title, Server server, String store, boolean matches) {
            this.title = title;
            this.server = server;
            this.store = store;
            this.matches = matches;
        }
    }

    /** The numbers of the lines that ran, by file. */
    record Trace(Map<String, List<Integer>> files) {
        int lines() {
            return files.values().stream().mapToInt(List::size).sum();
        }
    }

    record Count(Trace least, int medianLines) {}

    record Counts(Map<String, Count> byTitle) {}

    private Lines() {}

    static void print(String redisUrl) throws IOException {
        List<Case> cases = Options.picked(Case.values(), each -> each.title);
        List<Build> builds = Build.currentAnd(Build.RELEASE);
        List<Counts> counts = new ArrayList<>();
        for (Build build : builds) {
            // Only the first compiler, since nothing is timed and the JVM starts sooner.
            String answer = build.ask(
                    List.of("-javaagent:" + agent() + AGENT_OPTIONS, "-XX:TieredStopAtLevel=1"),
                    Lines.class,
                    Stream.concat(
                                    Stream.of(redisUrl),
                                    cases.stream()
                                            .filter(each -> each.server != Server.NETTY || build.isReactive())
                                            .map(Case::name))
                            .toArray(String[]::new));
            counts.add(JsonMapper.shared().readValue(answer, Counts.class));
        }
        System.out.printf("%n### What one request runs, the least of %d%n%n|", REQUESTS);
        builds.forEach(build -> System.out.printf(" | %s, files | Lines (median)", build.name()));
        System.out.printf(" |%n|---|%s%n", "--:|--:|".repeat(builds.size()));
        for (Case each : cases) {
            System.out.printf(
                    "| %s | %s |%n",
                    each.title, counts.stream().map(all -> cells(all, each)).collect(Collectors.joining(" | ")));
        }
        if (Boolean.getBoolean("detail")) {
            counts.get(0).byTitle().forEach((title, count) -> printDetail(title, count.least()));
        }
    }

    private static String agent() {
        return Stream.of(Jvm.classpath().split(File.pathSeparator))
                .filter(entry -> entry.matches(".*org\\.jacoco\\.agent-.*-runtime\\.jar"))
                .findFirst()
                .orElseThrow();
    }

    private static String cells(Counts counts, Case each) {
        Count count = counts.byTitle().get(each.title);
        return count == null
                ? "– | –"
                : String.format(
                        Locale.ROOT,
                        "%d | %,d (%,d)",
                        count.least().files().size(),
                        count.least().lines(),
                        count.medianLines());
    }

    private static void printDetail(String title, Trace trace) {
        System.out.printf("%n### %s%n%n| File | Lines | Numbers |%n|---|--:|---|%n", title);
        trace.files().entrySet().stream()
                .sorted(Comparator.comparingInt(file -> -file.getValue().size()))
                .forEach(file -> System.out.printf(
                        "| %s | %d | %s |%n", file.getKey(), file.getValue().size(), ranges(file.getValue())));
    }

    private static String ranges(List<Integer> numbers) {
        List<String> ranges = new ArrayList<>();
        int from = 0;
        for (int i = 0; i < numbers.size(); i++) {
            if (i + 1 == numbers.size() || numbers.get(i + 1) != numbers.get(i) + 1) {
                ranges.add(numbers.get(from) + (from == i ? "" : "-" + numbers.get(i)));
                from = i + 1;
            }
        }
        return String.join(" ", ranges);
    }

    /** Runs under the agent. It is given Redis's URL and the cases' names. */
    public static void main(String[] arguments) throws IOException {
        Benchmarks.exitOnFailure();
        Map<String, Count> counts = new TreeMap<>();
        for (String name : List.of(arguments).subList(1, arguments.length)) {
            Case each = Case.valueOf(name);
            counts.put(each.title, count(each, arguments[0]));
        }
        Jvm.tell(JsonMapper.shared().writeValueAsString(new Counts(counts)));
        System.exit(0);
    }

    private static Count count(Case each, String redisUrl) throws IOException {
        Node node = Node.withRules("r: " + (each.matches ? RULE : RULE.replace("/ping", "/other")))
                .redis(redisUrl)
                .set("ratelimit.store=" + each.store)
                .on(each.server)
                .with(HttpRace.Trivial.class)
                .web();
        IntStream.range(0, WARM_UP_REQUESTS).forEach(i -> request(node, each));
        settle();
        List<byte[]> dumps = new ArrayList<>();
        for (int i = 0; i < REQUESTS; i++) {
            RT.getAgent().reset();
            request(node, each);
            settle();
            dumps.add(RT.getAgent().getExecutionData(false));
        }
        Ours.close(node);
        List<Trace> traces = new ArrayList<>();
        for (byte[] dump : dumps) {
            traces.add(analyse(dump));
        }
        traces.sort(Comparator.comparingInt(Trace::lines));
        return new Count(traces.get(0), traces.get(REQUESTS / 2).lines());
    }

    /** The client has its answer before the server's threads are done, and a count that missed their end would be the least. */
    private static void settle() {
        Waits.sleep(SETTLING);
        Waits.until(
                "the server is idle",
                () -> Thread.getAllStackTraces().entrySet().stream()
                        .noneMatch(thread -> isAtWork(thread.getKey(), thread.getValue())));
    }

    private static boolean isAtWork(Thread thread, StackTraceElement[] stack) {
        return !thread.equals(Thread.currentThread())
                && (thread.getState() == Thread.State.RUNNABLE || thread.getState() == Thread.State.BLOCKED)
                && Stream.of(stack)
                        .anyMatch(frame -> AT_WORK.matcher(frame.getClassName()).lookingAt());
    }

    private static void request(Node node, Case each) {
        Http.Reply reply = node.get("/ping", "X-API-Key", Contender.apiKey(0));
        Assert.state(
                reply.status() == 200 && reply.remaining().isEmpty() != each.matches,
                () -> each.title + " got " + reply);
    }

    /** A line counts if any of its instructions ran. */
    private static Trace analyse(byte[] dump) throws IOException {
        ExecFileLoader loader = new ExecFileLoader();
        loader.load(new ByteArrayInputStream(dump));
        CoverageBuilder coverage = new CoverageBuilder();
        Analyzer analyzer = new Analyzer(loader.getExecutionDataStore(), coverage);
        for (ExecutionData data : loader.getExecutionDataStore().getContents()) {
            try (InputStream bytes = ClassLoader.getSystemResourceAsStream(data.getName() + ".class")) {
                analyzer.analyzeClass(bytes, data.getName());
            }
        }
        Map<String, List<Integer>> files = new TreeMap<>();
        for (ISourceFileCoverage file : coverage.getSourceFiles()) {
            if (file.getLineCounter().getCoveredCount() > 0) {
                files.put(
                        (file.getPackageName() + "/" + file.getName()).replace("dev/ratelimit/", ""),
                        IntStream.rangeClosed(file.getFirstLine(), file.getLastLine())
                                .filter(line -> file.getLine(line)
                                                .getInstructionCounter()
                                                .getCoveredCount()
                                        > 0)
                                .boxed()
                                .toList());
            }
        }
        return new Trace(files);
    }
}
