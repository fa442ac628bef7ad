package dev.ratelimit.bench;

import com.sun.management.ThreadMXBean;
import dev.ratelimit.testing.Node;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.IntConsumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * What the limiter adds to a call at each interface but the filters, in memory and on one thread. No call crosses a socket, and
 * a figure is the thread's own processor time beyond that of the same call without the limiter.
 */
final class Entrances {
    private static final int ROUNDS = Integer.getInteger("rounds", 5);
    private static final int WARM_UP_ROUNDS = Options.warmUpRounds(6);
    private static final Duration LENGTH = Duration.ofMillis(50);
    private static final int MAX_RULES = 10_000;
    private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();

    private static final String RULES = """
            r: {limit: ROOMY}
            grpc: {match: GRPC /shop.Orders/*, key: header:X-API-Key, limit: ROOMY}
            stomp: {match: STOMP /app/chat/**, key: header:X-API-Key, limit: ROOMY}
            operated: {key: user, limit: ROOMY}
            plain: {key: user, limit: ROOMY}
            pattern: {key: user, when: "header:User-Agent=*aaaaaaaaaaaaaaab*", limit: ROOMY}
            secret: {key: user, exempt: "header:X-Probe=0123456789abcdef0123456789abcdef", limit: ROOMY}
            """.replace("ROOMY", "1000/day burst 1000000000000");

    /** Both calls are given a key's number, and throw unless they are served. */
    record Case(String title, IntConsumer bare, IntConsumer limited) {
        /** For a call that does nothing without the limiter. */
        Case(String title, IntConsumer limited) {
            this(title, key -> {}, limited);
        }
    }

    private record Cost(double micros, double bytes) {
        Cost minus(Cost other) {
            return new Cost(micros - other.micros, bytes - other.bytes);
        }
    }

    private Entrances() {}

    static void print() throws IOException {
        int given = (int) RULES.lines().count();
        String most = RULES + otherRules(MAX_RULES - given);
        try (Node few = start(RULES, false);
                Node fewWithInsight = start(RULES, true);
                Node many = start(most, false);
                Node manyWithInsight = start(most, true)) {
            List<Case> small = casesOf(few, fewWithInsight, 1);
            List<Case> large = casesOf(many, manyWithInsight, EndpointCalls.MOST_OVERRIDES);
            System.out.printf(
                    Locale.ROOT,
                    "%n### What the limiter adds to a call, with %d rules, and with %,d rules and %,d overrides%n%n"
                            + "| | Without it, µs | Few rules, µs | Bytes | Many rules, µs | Bytes |%n|---|--:|--:|--:|--:|--:|%n",
                    given,
                    MAX_RULES,
                    EndpointCalls.MOST_OVERRIDES);
            for (int i = 0; i < small.size(); i++) {
                printRow(small.get(i), large.get(i));
            }
            Race.profile(() -> large.forEach(each -> IntStream.range(0, 20).forEach(round -> cost(each.limited()))));
        }
    }

    /** A third each for HTTP, gRPC and STOMP. None matches a call that is timed. */
    private static String otherRules(int count) {
        List<String> routes = List.of("/p%d/**", "GRPC /other.Service%d/*", "STOMP /app/other%d/**");
        return IntStream.range(0, count)
                .mapToObj(i -> "r%d: {match: %s, key: user, limit: 100/min}\n"
                        .formatted(i, routes.get(i % routes.size()).formatted(i)))
                .collect(Collectors.joining());
    }

    private static Node start(String rules, boolean hasInsight) {
        return Node.withRules(rules)
                .set(
                        "ratelimit.store=memory",
                        "ratelimit.insight.enabled=" + hasInsight,
                        "management.endpoints.web.exposure.include=*")
                .with(MethodCalls.Service.class)
                .with(ProtocolCalls.BEANS.toArray(Class<?>[]::new))
                .plain();
    }

    private static List<Case> casesOf(Node node, Node withInsight, int overrides) {
        return Options.picked(
                Stream.of(
                                MethodCalls.of(node),
                                ConditionCalls.of(node),
                                ProtocolCalls.of(node),
                                ClientCalls.of(node),
                                EndpointCalls.of(node, overrides),
                                EndpointCalls.ofInsight(withInsight))
                        .flatMap(List::stream)
                        .toArray(Case[]::new),
                Case::title);
    }

    private static void printRow(Case small, Case large) {
        List<List<Cost>> rounds = new ArrayList<>();
        for (int round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
            Cost bare = cost(small.bare());
            List<Cost> costs = List.of(
                    bare,
                    cost(small.limited()).minus(bare),
                    cost(large.limited()).minus(bare));
            if (round >= 0) {
                rounds.add(costs);
            } else if (round == -2) {
                Race.letCompilerCatchUp();
            }
        }
        System.out.printf(
                Locale.ROOT,
                "| %s | %,.2f | %,.2f | %,.0f | %,.2f | %,.0f |%n",
                small.title(),
                Race.median(rounds, round -> round.get(0).micros()),
                Race.median(rounds, round -> round.get(1).micros()),
                Race.median(rounds, round -> round.get(1).bytes()),
                Race.median(rounds, round -> round.get(2).micros()),
                Race.median(rounds, round -> round.get(2).bytes()));
    }

    /** The runs grow in length, so that reading the clock costs a quick call nothing. */
    private static Cost cost(IntConsumer call) {
        ThreadLocalRandom random = ThreadLocalRandom.current();
        long bytesBefore = THREADS.getCurrentThreadAllocatedBytes();
        long start = THREADS.getCurrentThreadCpuTime();
        long calls = 0;
        long nanos = 0;
        while (nanos < LENGTH.toNanos()) {
            for (long end = calls + calls / 4 + 1; calls < end; calls++) {
                call.accept(random.nextInt(Contender.API_KEYS.size()));
            }
            nanos = THREADS.getCurrentThreadCpuTime() - start;
        }
        return new Cost(nanos / 1e3 / calls, (double) (THREADS.getCurrentThreadAllocatedBytes() - bytesBefore) / calls);
    }
}
