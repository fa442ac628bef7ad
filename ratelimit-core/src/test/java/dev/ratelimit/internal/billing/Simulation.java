package dev.ratelimit.internal.billing;

import static java.util.Objects.requireNonNullElse;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.AnchorResolver;
import dev.ratelimit.LimitResolver;
import dev.ratelimit.Statement;
import dev.ratelimit.internal.account.CodeDecision;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.FailurePolicy;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.LimitGrammar;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Verdict;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/**
 * A few nodes bill a few customers through some busy spells, with hours or weeks between them. The seed draws all that happens. After
 * each spell the faults end, and the laws that hold at any time are checked. At the end the {@link Judge} checks every statement.
 */
final class Simulation {
    private static final long SPELL = 12 * World.SECOND;
    private static final long TICK = 250 * World.MILLI;
    private static final long QUIET = 3 * SimulatedNode.TIMEOUT;
    // Keeps the judge's work small.
    private static final long MAX_DOUBT = 48;
    private static final List<Judge.Plan> PLANS =
            List.of(new Judge.Plan("", 60, 0), new Judge.Plan("pro", 150, 40), new Judge.Plan("prepaid", 0, 0));
    private static final Judge.Plan CONTRACT = new Judge.Plan("contract", 300, 25);

    /** What is true of a customer. */
    private static final class Client {
        final String name;
        final Judge judge;
        final List<String> grants = new ArrayList<>();
        final Map<String, Statement> finals = new HashMap<>();
        Judge.Plan plan = PLANS.get(0);

        @Nullable
        Long anchor;

        long granted;
        long largestPlan;
        long lastClose;
        long lastBusy;
        int admitting;
        boolean isChanging;
        boolean takesCalls;

        @Nullable
        LongCall longCall;

        Client(String name, Judge judge) {
            this.name = name;
            this.judge = judge;
        }
    }

    /** A call from its beginning until its node has had time to pass its last word on. */
    private static final class Running {
        Client client;
        SimulatedNode node;
        Judge.Served served;
        boolean isAdmitting = true;
        /** What the ledger may have if the node dies now. */
        List<Long> ifKilled;
    }

    /** A call that was charged at once, and is settled only after the next pause. */
    private record LongCall(SimulatedNode node, CodeDecision decision, Judge.Served served, String statementId) {}

    private final World world;
    private final ChronoUnit period;
    private final boolean hasFaults;
    private final boolean hasRestarts;
    private final boolean overspends;
    private final boolean isSharded;
    /** Nothing happens but calls and faults, so customers ask for far more than they have. */
    private final boolean isGreedy;

    private final Rule rule;
    private final List<SimulatedNode> nodes = new ArrayList<>();
    private final List<Client> clients = new ArrayList<>();
    private final Set<Running> running = new LinkedHashSet<>();
    private final int nodeCount;
    private boolean limitsFail;
    private boolean anchorsFail;
    private long spellEnd;
    private int ids;
    private long servedAlone;
    private long lateRefunds;

    Simulation(long seed, boolean mayHaveRates) {
        this.world = new World(seed);
        this.period = world.oneIn(2) ? ChronoUnit.DAYS : ChronoUnit.MONTHS;
        this.hasFaults = !world.oneIn(6);
        this.hasRestarts = hasFaults && !world.oneIn(3);
        this.overspends = world.oneIn(2);
        this.isSharded = world.oneIn(3);
        this.isGreedy = !overspends && !hasRestarts && world.oneIn(2);
        this.nodeCount = 1 + world.random.nextInt(3);
        this.rule = ruleOf(mayHaveRates && world.oneIn(3) ? "40/s, " : "");
        for (int i = 0; i < nodeCount; i++) {
            SimulatedNode.Machine machine = new SimulatedNode.Machine();
            machine.clockErrorMicros = hasFaults ? world.anyOf(List.of(0L, 960 * World.HOUR, -3 * World.HOUR)) : 0;
            nodes.add(start(machine));
        }
        IntStream.range(0, 2).forEach(i -> clients.add(new Client("c" + i, new Judge(period))));
    }

    private String limitOf(Judge.Plan plan) {
        return plan.allowance() + (period == ChronoUnit.DAYS ? "/day" : "/month") + " overage " + plan.cap();
    }

    private Rule ruleOf(String rate) {
        BilledRule billed = BilledRule.of("sim", "tokens", null);
        Function<Judge.Plan, List<Limit>> limits =
                plan -> LimitGrammar.limits(rate + limitOf(plan), Algorithm.FIXED_WINDOW, List.of(billed));
        FailurePolicy policy = world.anyOf(List.of(
                FailurePolicy.LOCAL,
                FailurePolicy.LOCAL,
                FailurePolicy.LOCAL,
                FailurePolicy.OPEN,
                FailurePolicy.CLOSED));
        return SimulatedNode.ruleOf(
                billed,
                limits.apply(PLANS.get(0)),
                Map.of("pro", limits.apply(PLANS.get(1)), "prepaid", limits.apply(PLANS.get(2))),
                policy);
    }

    private Client clientOf(LimitResolver.Request request) {
        return clients.get(Integer.parseInt(request.getKey().substring(1)));
    }

    private SimulatedNode start(SimulatedNode.Machine machine) {
        LimitResolver limits = request -> {
            Assert.state(!limitsFail, "The contracts can't be read");
            return clientOf(request).plan.equals(CONTRACT) ? limitOf(CONTRACT) : null;
        };
        AnchorResolver anchors = request -> {
            Assert.state(!anchorsFail, "The subscriptions can't be read");
            return Optional.ofNullable(clientOf(request).anchor)
                    .map(Moment::instantOf)
                    .orElse(null);
        };
        return new SimulatedNode(world, machine, rule, nodeCount, isSharded, limits, anchors);
    }

    /** Gives a number that is the same for two runs in which the same happened. */
    long run() {
        clients.forEach(client -> subscribe(client, world.anyOf(PLANS.subList(0, 2)), null));
        for (int spells = 3 + world.random.nextInt(3); spells > 0; spells--) {
            spellEnd = world.now + SPELL;
            for (int draws = 60; draws > 0; draws--) {
                // Some things come in bursts, and so race.
                world.after(
                        world.random.nextLong(SPELL / (200 * World.MILLI)) * 200 * World.MILLI
                                + world.random.nextLong(5 * World.MILLI),
                        this::draw);
            }
            runNodesFor(SPELL);
            calmDown();
            clients.forEach(this::endLongCall);
            clients.forEach(this::beginLongCall);
            clients.forEach(this::checkWhatAlwaysHolds);
            world.runFor(pause());
        }
        clients.forEach(this::checkTheBills);
        return world.trace();
    }

    long servedAlone() {
        return servedAlone;
    }

    long lateRefunds() {
        return lateRefunds;
    }

    private void beginLongCall(Client client) {
        if (client.longCall != null || isNearAnEdge(client, SPELL)) {
            return;
        }
        SimulatedNode node = world.anyOf(nodes);
        long cost = 1 + world.random.nextInt(40);
        Judge.Served served = new Judge.Served(world.now, client.plan);
        List<CodeDecision> decisions = new ArrayList<>();
        node.ask(node.claimOf(client.name, client.plan.name(), cost), false, decisions::add);
        runNodesFor(2 * World.SECOND);
        if (decisions.get(0).isAllowed()) {
            served.until = world.now;
            served.costs = List.of(cost);
            client.judge.calls.add(served);
            List<Statement> statements = statementsOf(client);
            client.longCall = new LongCall(
                    node,
                    decisions.get(0),
                    served,
                    statements.get(statements.size() - 1).getId());
        }
    }

    private void endLongCall(Client client) {
        LongCall call = client.longCall;
        if (call == null || isNearAnEdge(client, SPELL)) {
            return;
        }
        client.longCall = null;
        if (!call.node().isAlive) {
            return;
        }
        long cost = call.served().costs.get(0);
        long refund = 1 + world.random.nextLong(cost);
        Statement before = statementOf(client, call);
        call.decision().settle(cost - refund);
        runNodesFor(2 * World.SECOND);
        Statement after = statementOf(client, call);
        // The period may have become final while the refund was on its way.
        if (before.isFinal() || (after.isFinal() && after.getUsed() == before.getUsed())) {
            lateRefunds++;
            client.granted += refund;
            end(client, begin(client), books -> books.refundLate(refund));
            world.runFor(World.SECOND);
        } else {
            call.served().costs = List.of(cost - refund);
        }
    }

    private Statement statementOf(Client client, LongCall call) {
        return statementsOf(client).stream()
                .filter(statement -> statement.getId().equals(call.statementId()))
                .findFirst()
                .orElseThrow();
    }

    /** Often the next spell runs over a midnight, an expiry or a period's end. */
    private long pause() {
        Client client = world.anyOf(clients);
        long soon = world.now + SPELL;
        long edge = switch (world.random.nextInt(5)) {
            case 0 -> soon - soon % Limit.DAY_MICROS + Limit.DAY_MICROS;
            case 1 -> client.judge.edge(client.anchor, soon, 1);
            case 2 -> requireNonNullElse(client.judge.deadlines.higher(soon), soon);
            default -> soon + world.random.nextLong(world.oneIn(2) ? World.HOUR : 30 * World.HOUR);
        };
        long pause = edge - world.now - world.random.nextLong(SPELL);
        clients.forEach(
                each -> each.judge.deadlines.add(each.judge.edge(each.anchor, world.now + pause - World.SECOND, 1)));
        return pause;
    }

    private void runNodesFor(long micros) {
        for (long ticks = 0; ticks < micros / TICK; ticks++) {
            for (SimulatedNode node : nodes) {
                if (node.isAlive && ticks % 8 == 0) {
                    node.ledger.journal().tidy(false);
                    node.ledger.adoptJournals();
                }
                node.after(world.random.nextLong(TICK), node.ledger::tick);
            }
            world.runFor(TICK);
        }
    }

    private void calmDown() {
        nodes.forEach(node -> node.machine.link = SimulatedNode.Link.HEALTHY);
        runNodesFor(SimulatedNode.LONGEST_DELAY + World.SECOND);
        for (int waits = 0;
                !running.isEmpty()
                        || clients.stream().anyMatch(client -> client.isChanging)
                        || nodes.stream()
                                .anyMatch(node -> !node.isAlive
                                        || !node.machine.disk.names().isEmpty());
                waits++) {
            assertThat(waits).as("All ends, and the journals are booked").isLessThan(30);
            runNodesFor(2 * World.SECOND);
        }
        runNodesFor(2 * World.SECOND);
        world.runFor(28 * World.SECOND);
    }

    private void draw() {
        Client client = world.anyOf(clients);
        int place = world.random.nextInt(nodeCount);
        int drawn = world.random.nextInt(100);
        if (drawn < (isGreedy ? 80 : 68)) {
            call(client, nodes.get(place));
        } else if (drawn < 80) {
            change(client);
        } else if (drawn < 97 && hasFaults) {
            SimulatedNode.Link link =
                    world.oneIn(3) ? SimulatedNode.Link.HEALTHY : world.anyOf(List.of(SimulatedNode.Link.values()));
            (world.oneIn(2) ? nodes : List.of(nodes.get(place))).forEach(node -> node.machine.link = link);
        } else if (hasRestarts) {
            restart(place, world.oneIn(3));
        }
    }

    private boolean isNearAnEdge(Client client, long micros) {
        Long deadline = client.judge.deadlines.ceiling(world.now - QUIET);
        return (deadline != null && deadline < world.now + micros)
                || (world.now - QUIET) / Limit.DAY_MICROS != (world.now + micros) / Limit.DAY_MICROS;
    }

    private void call(Client client, SimulatedNode node) {
        boolean addsDoubt =
                client.isChanging || world.now < lastChangeOf(client) + QUIET || isNearAnEdge(client, QUIET);
        if (!node.isAlive || !client.takesCalls || (addsDoubt && client.judge.doubt(world.now) > MAX_DOUBT)) {
            return;
        }
        boolean givesPlan = !world.oneIn(6);
        limitsFail = world.oneIn(8);
        anchorsFail = world.oneIn(8);
        // While a change of plan is under way, a call that knows half of the terms could have a plan that nobody
        // bought.
        givesPlan &= !(client.isChanging && limitsFail);
        limitsFail |= client.isChanging && !givesPlan;
        long estimate = world.random.nextInt(25);
        boolean reserves = world.oneIn(2);
        Running call = new Running();
        call.client = client;
        call.node = node;
        call.served = new Judge.Served(world.now, givesPlan && !limitsFail ? client.plan : null);
        call.ifKilled = List.of(0L, reserves ? 0 : estimate);
        Claim claim = node.claimOf(client.name, givesPlan ? client.plan.name() : null, estimate);
        limitsFail = false;
        anchorsFail = false;
        client.judge.calls.add(call.served);
        client.admitting++;
        running.add(call);
        node.ask(claim, reserves, decision -> decided(call, decision, reserves ? 0 : estimate, reserves));
    }

    private static long lastChangeOf(Client client) {
        return client.judge.changes.get(client.judge.changes.size() - 1).until;
    }

    private void decided(Running call, CodeDecision decision, long charged, boolean reserves) {
        endAdmission(call, world.now);
        if (!decision.isAllowed()) {
            call.node.after(QUIET, () -> running.remove(call));
            return;
        }
        servedAlone += decision.isApproximate() ? 1 : 0;
        call.ifKilled = List.of(charged);
        call.node.after(
                world.random.nextLong(
                        world.oneIn(20) ? 30 * World.SECOND : world.oneIn(2) ? 4 * World.SECOND : 5 * World.MILLI),
                () -> {
                    long estimate = decision.verdicts().get(0).claim().cost();
                    long actual =
                            world.oneIn(4) ? charged : world.random.nextLong(1 + estimate + (overspends ? 30 : 0));
                    if (actual != charged || (reserves && world.oneIn(2))) {
                        decision.settle(actual);
                    }
                    decision.close();
                    call.served.costs = List.of(actual);
                    call.ifKilled = List.of(charged, actual);
                    call.node.after(SimulatedNode.TIMEOUT + 1, () -> running.remove(call));
                });
    }

    private void endAdmission(Running call, long untilMicros) {
        call.isAdmitting = false;
        call.served.until = untilMicros;
        call.client.admitting--;
        call.client.lastBusy = Math.max(call.client.lastBusy, untilMicros);
    }

    /** A node that is stopped lets its calls end first. */
    private void restart(int place, boolean isStopped) {
        SimulatedNode node = nodes.get(place);
        List<Running> own =
                running.stream().filter(call -> call.node.equals(node)).toList();
        boolean addsDoubt = own.stream()
                .anyMatch(call -> call.ifKilled.size() > 1 && call.client.judge.doubt(world.now) > MAX_DOUBT);
        if (!node.isAlive || addsDoubt || (isStopped && !own.isEmpty())) {
            return;
        }
        if (isStopped) {
            node.ledger.journal().tidy(true);
        }
        node.kill(!isStopped && world.oneIn(2));
        for (Running call : own) {
            call.served.costs = call.ifKilled;
            if (call.isAdmitting) {
                endAdmission(call, world.now + SimulatedNode.LONGEST_DELAY);
            }
            running.remove(call);
        }
        world.after(world.random.nextLong(3 * World.SECOND), () -> nodes.set(place, start(node.machine)));
    }

    private void change(Client client) {
        if (client.isChanging
                || world.now < lastChangeOf(client) + QUIET
                || isNearAnEdge(client, 90 * World.SECOND)
                || client.judge.doubt(world.now) > MAX_DOUBT) {
            return;
        }
        boolean isQuiet = client.admitting == 0 && world.now > client.lastBusy + QUIET;
        String id = "id-" + ids++;
        int drawn = world.random.nextInt(10);
        if (drawn < 3) {
            long units = 1 + world.random.nextInt(80);
            long expiresAt = world.oneIn(3)
                    ? Moment.NEVER_MICROS
                    : spellEnd + 5 * 60 * World.SECOND + world.random.nextLong(20 * World.HOUR);
            client.grants.add(id);
            client.granted += units;
            if (expiresAt != Moment.NEVER_MICROS) {
                client.judge.deadlines.add(expiresAt);
            }
            edit(
                    client,
                    editor -> editor.grant(id, units, expiresAt),
                    granted -> books -> books.grant(id, units, expiresAt));
        } else if (drawn < 4 && !client.grants.isEmpty()) {
            String known = world.anyOf(client.grants);
            edit(client, editor -> editor.revoke(known), left -> books -> books.revoke(known));
        } else if (drawn < 6) {
            long units = overspends && world.oneIn(2) ? 1 + world.random.nextInt(40) : -1 - world.random.nextInt(40);
            edit(client, editor -> adjust(editor, id, units), isMade -> books -> books.adjust(isMade ? units : 0));
        } else if (drawn < 8 && isQuiet) {
            subscribe(client, world.oneIn(3) ? CONTRACT : world.anyOf(PLANS), client.anchor);
        } else if (drawn < 9 && isQuiet) {
            long ago = world.anyOf(List.of(World.SECOND, World.HOUR, 2_000 * World.HOUR, -2 * World.HOUR));
            subscribe(
                    client,
                    client.plan,
                    world.oneIn(4) ? null : Long.valueOf(world.now - ago - world.random.nextLong(World.SECOND)));
        } else if (isQuiet && world.now > client.lastClose + 2 * World.HOUR) {
            client.lastClose = world.now;
            client.takesCalls = false;
            edit(client, editor -> editor.closePeriod().endMicros, end -> books -> books.close(end));
        }
    }

    /** Whether it has been made, now or by an earlier try. */
    private static boolean adjust(RecordEditor editor, String id, long units) {
        try {
            editor.adjust(id, units);
            return true;
        } catch (InvalidSettingException belowZero) {
            return false;
        }
    }

    private <T> void edit(Client client, Function<RecordEditor, T> edit, Function<T, Consumer<Judge.Books>> effect) {
        Judge.Change change = begin(client);
        repeat((node, done) -> node.ledger
                .change(client.name, null, edit)
                .thenAccept(result -> done.accept(() -> end(client, change, effect.apply(result)))));
    }

    private Judge.Change begin(Client client) {
        Judge.Change change = new Judge.Change(world.now);
        client.judge.changes.add(change);
        client.isChanging = true;
        return change;
    }

    private void end(Client client, Judge.Change change, Consumer<Judge.Books> effect) {
        change.until = world.now;
        change.effect = effect;
        client.isChanging = false;
        client.judge.deadlines.add(client.judge.edge(client.anchor, world.now, 1));
        world.after(QUIET, () -> client.takesCalls |= !client.isChanging);
    }

    /** The ledger hears of new terms through a call. A new anchor needs a running period to end, so a call under the old one goes first. */
    private void subscribe(Client client, Judge.Plan plan, @Nullable Long anchor) {
        Judge.Change change = begin(client);
        Runnable announce = () -> {
            client.plan = plan;
            client.largestPlan = Math.max(client.largestPlan, plan.allowance() + plan.cap());
            client.anchor = anchor;
            callTheStore(client, () -> end(client, change, books -> books.subscribe(plan, anchor)));
        };
        if (Objects.equals(anchor, client.anchor)) {
            announce.run();
        } else {
            client.takesCalls = false;
            callTheStore(client, announce);
        }
    }

    private void callTheStore(Client client, Runnable then) {
        repeat((node, done) -> node.ask(node.claimOf(client.name, client.plan.name(), 0), false, decision -> {
            if (decision.verdicts().get(0).source() == Verdict.Source.REDIS) {
                done.accept(then);
            }
        }));
    }

    /** Tries on one node after another until a try says what follows, as an application repeats a change that timed out. */
    private void repeat(BiConsumer<SimulatedNode, Consumer<Runnable>> attempt) {
        boolean[] isOver = {false};
        SimulatedNode node = world.anyOf(nodes);
        node.after(
                0,
                () -> attempt.accept(
                        node,
                        next -> world.after(0, () -> {
                            if (!isOver[0]) {
                                isOver[0] = true;
                                next.run();
                            }
                        })));
        world.after(2 * World.SECOND, () -> {
            if (!isOver[0]) {
                isOver[0] = true;
                repeat(attempt);
            }
        });
    }

    private List<Statement> statementsOf(Client client) {
        Ledger ledger = nodes.get(0).ledger;
        CompletableFuture<RecordEditor> read = ledger.read(client.name, null);
        world.runFor(World.SECOND);
        return LedgerBilling.allOf(read.getNow(null), ledger, "");
    }

    private List<String> storedBytes() {
        Ledger.Ids ids = nodes.get(0).ledger.ids();
        return world.store.records().page(ids.record(), ids.counter(), "").byCaller().values().stream()
                .map(stored -> HexFormat.of().formatHex(stored.record())
                        + HexFormat.of().formatHex(stored.counter()))
                .toList();
    }

    private void checkWhatAlwaysHolds(Client client) {
        List<String> before = storedBytes();
        List<Statement> statements = statementsOf(client);
        assertThat(storedBytes()).as("Reading writes nothing").isEqualTo(before);
        assertThat(statements).as("A final statement never changes").containsAll(client.finals.values());
        for (Statement statement : statements) {
            assertThat(statement.getReserved()).as("Reservations end or lapse").isZero();
            if (statement.isFinal()) {
                client.finals.put(statement.getId(), statement);
            }
            if (!overspends && !hasFaults) {
                assertThat(statement.getExcess())
                        .as("Nothing is served beyond what was bought")
                        .isZero();
            } else if (!overspends && !hasRestarts && rule.onFailure() != FailurePolicy.OPEN) {

                assertThat(statement.getExcess())
                        .as("All outages together serve it once more at most")
                        .isLessThanOrEqualTo(client.largestPlan + client.granted + nodeCount);
            }
        }
    }

    private void checkTheBills(Client client) {
        long now = world.now;
        List<Judge.Bill> ledgers = statementsOf(client).stream()
                .filter(statement -> statement.getUsed() > 0)
                .map(statement -> new Judge.Bill(
                        Moment.microsOf(statement.getStart()),
                        Moment.microsOf(statement.getEnd()),
                        statement.getUsed(),
                        statement.getCreditUsed(),
                        statement.getOverage(),
                        statement.getExcess(),
                        statement.getCreditLeft(),
                        statement.getAdjusted(),
                        statement.getDays()))
                .toList();
        assertThat(ledgers).as("The statements of " + client.name).isEqualTo(client.judge.billsLike(ledgers, now));
    }
}
