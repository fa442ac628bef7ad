package dev.ratelimit.billing;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.AnchorResolver;
import dev.ratelimit.Billing;
import dev.ratelimit.Decision;
import dev.ratelimit.Grant;
import dev.ratelimit.Quota;
import dev.ratelimit.Statement;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.assertj.core.groups.Tuple;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The units in a statement are the units served, and every unit of credit is accounted for. {@code -Dseed} gives the first seed. */
@Tag("tools")
class BillingLawTest {

    private static final ZoneId ZONE = ZoneId.of("America/New_York");
    private static final int FIRST_SEED = Integer.getInteger("seed", 0);
    private static final int SEEDS = Integer.getInteger("seeds", 12);
    private static final String RULES = """
            tokens:
              billed: true
              ledger: ${spring.application.name}
              key: claim:org
              algorithm: fixed-window
              limit: 40/month
              plans:
                pro: [1000000/s, 100/month overage 50%]
                daily: 20/day overage 5
                weekly: 0/week overage unlimited
                vip: unlimited
            """;
    private static final List<Model.Plan> PLANS = List.of(
            new Model.Plan("free", 40, 0, 1, ChronoUnit.MONTHS),
            new Model.Plan("pro", 100, 50, 1, ChronoUnit.MONTHS),
            new Model.Plan("daily", 20, 5, 1, ChronoUnit.DAYS),
            new Model.Plan("weekly", 0, Model.UNLIMITED, 7, ChronoUnit.DAYS),
            new Model.Plan("vip", Model.UNLIMITED, 0, 1, ChronoUnit.MONTHS));
    // Month ends, a leap day, and the hours that daylight saving skips and repeats.
    private static final List<Instant> ANCHORS = Stream.of(
                    "2031-01-31T23:30", "2031-12-30T00:00", "2028-02-29T12:00", "2031-12-14T02:30", "2031-12-07T01:30")
            .map(text -> LocalDateTime.parse(text).atZone(ZONE).toInstant())
            .toList();

    private record Running(Decision decision, Model.Use use) {}

    private final TestClock clock = new TestClock();
    private final List<Node> nodes = new ArrayList<>();
    private final List<Running> running = new ArrayList<>();
    private final Map<String, Statement> finalById = new HashMap<>();
    // Null while the resolver throws.
    private volatile @Nullable Optional<Instant> anchor;
    private Model.Plan plan;
    private Model model;
    private Random random;
    private String customer;

    @AfterEach
    void stop() {
        nodes.forEach(Node::close);
    }

    @ParameterizedTest
    @EnumSource
    void statementsAgreeWithAPlainModel(StoreKind store) {
        NodeBuilder builder = store.withRules(RULES)
                .clock(clock)
                .set("ratelimit.plan=claim:plan", "ratelimit.zone=" + ZONE, "ratelimit.billing.keep=366d")
                .bean(
                        "anchors",
                        AnchorResolver.class,
                        request -> requireNonNull(anchor).orElse(null));
        IntStream.range(0, store == StoreKind.MEMORY ? 1 : 2).forEach(i -> nodes.add(builder.plain()));
        for (int seed = FIRST_SEED; seed < FIRST_SEED + SEEDS; seed++) {
            random = new Random(seed * 7919L);
            customer = "customer " + seed;
            model = new Model(ZONE, clock);
            plan = any(PLANS);
            anchor = Optional.empty();
            running.clear();
            Instant begin = Instant.parse("2032-01-20T00:00:00Z").plus(Duration.ofDays(random.nextBoolean() ? 0 : 270));
            clock.set(begin);
            for (int step = 0; step < 200 && clock.instant().isBefore(begin.plus(Duration.ofDays(300))); step++) {
                step();
                check("seed " + seed + ", step " + step);
            }
        }
    }

    private <T> T any(List<T> items) {
        return items.get(random.nextInt(items.size()));
    }

    private Billing billing() {
        return any(nodes).bean(Billing.class);
    }

    private void step() {
        switch (random.nextInt(20)) {
            case 0, 1, 2, 3, 4, 5 -> request();
            case 6 -> requestInParallel();
            case 7, 8, 9, 10 -> settle();
            case 11, 12 -> grant();
            case 13 -> revoke();
            case 14 -> plan = any(PLANS);
            case 15 ->
                anchor = any(Arrays.asList(
                        null,
                        Optional.empty(),
                        Optional.of(clock.instant()),
                        Optional.of(any(ANCHORS)),
                        Optional.of(any(ANCHORS))));
            case 16 -> clock.advance(Duration.ofMinutes(random.nextInt(random.nextBoolean() ? 50 : 5_000)));
            default -> goToThePeriodsEnd();
        }
    }

    private void goToThePeriodsEnd() {
        Model.Term term = model.running();
        if (term != null && random.nextBoolean()) {
            clock.set(term.end.plusNanos(any(List.of(-1_000L, 0L, 60_000_000_000L))));
        }
    }

    private Decision ask(Node node, long cost) {
        return node.limiter()
                .attempt("tokens")
                .key(customer)
                .plan(plan.name())
                .cost(cost)
                .acquire();
    }

    private void request() {
        long cost = 1 + random.nextInt(40);
        Model.Use paid = model.request(plan, anchor, cost);
        Decision decision = ask(any(nodes), cost);
        assertThat(decision.isAllowed()).as(customer).isEqualTo(paid != null);
        if (paid != null) {
            running.add(new Running(decision, paid));
            assertThat(decision.getQuotas().stream().skip(plan.name().equals("pro") ? 1 : 0))
                    .as(customer)
                    .extracting(Quota::getRemaining, Quota::getResetAt)
                    .isEqualTo(
                            plan.name().equals("vip")
                                    ? List.of()
                                    : List.of(Tuple.tuple(model.remaining(), model.running().end)));
        }
    }

    private void requestInParallel() {
        long expected = IntStream.range(0, 16)
                .filter(i -> model.request(plan, anchor, 3) != null)
                .count();
        assertThat(Parallel.count(
                        8, 16, i -> ask(nodes.get(i % nodes.size()), 3).isAllowed()))
                .as(customer)
                .isEqualTo(expected);
    }

    private void settle() {
        if (!running.isEmpty()) {
            Running call = any(running.subList(Math.max(0, running.size() - 4), running.size()));
            long actual = random.nextInt((int) call.use().cost + 10);
            running.remove(call);
            model.settle(call.use(), actual);
            call.decision().settle(actual);
        }
    }

    private void grant() {
        String id = "payment " + random.nextInt(30);
        Model.Grant known = model.grants.get(id);
        long units = known != null ? known.units : 1 + random.nextInt(30);
        Instant expiry = random.nextBoolean() ? null : clock.instant().plus(Duration.ofHours(1 + random.nextInt(600)));
        model.grant(id, units, expiry == null ? Instant.MAX : expiry);
        assertThat(billing().grant("tokens", customer, id, units, expiry))
                .as(customer)
                .isEqualTo(known == null);
    }

    private void revoke() {
        List<String> payments = model.grants.keySet().stream()
                .filter(id -> id.startsWith("payment"))
                .toList();
        if (!payments.isEmpty()) {
            String id = any(payments);
            assertThat(billing().revoke("tokens", customer, id)).as(customer).isEqualTo(model.revoke(id));
        }
    }

    private void check(String where) {
        List<Statement> statements = billing()
                .statements("tokens", Instant.MIN, Instant.MAX)
                .filter(statement -> statement.getCustomer().equals(customer))
                .toList();
        assertThat(statements)
                .as(where)
                .extracting(
                        Statement::getStart,
                        Statement::getEnd,
                        Statement::getAllowance,
                        Statement::getUsed,
                        Statement::getCreditUsed,
                        Statement::getOverage,
                        Statement::getExcess,
                        Statement::isFinal)
                .isEqualTo(model.terms.stream()
                        .filter(term -> term.used() > 0)
                        .map(term -> Tuple.tuple(
                                term.start,
                                term.end,
                                term.allowance,
                                term.used(),
                                term.creditUsed,
                                term.overage,
                                term.excess,
                                model.isFinal(term)))
                        .toList());
        statements.stream()
                .filter(Statement::isFinal)
                .forEach(statement -> assertThat(finalById.computeIfAbsent(statement.getId(), id -> statement))
                        .as(where)
                        .isEqualTo(statement));
        assertThat(billing().grants("tokens", customer).stream()
                        .mapToLong(Grant::getLeft)
                        .sum())
                .as(where)
                .isEqualTo(model.creditLeft());
    }
}
