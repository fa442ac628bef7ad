package dev.ratelimit.simulation;

import static dev.ratelimit.internal.billing.World.MILLI;
import static dev.ratelimit.internal.billing.World.SECOND;
import static dev.ratelimit.simulation.ChangesModel.NEVER;
import static dev.ratelimit.simulation.ChangesModel.NOTHING;
import static dev.ratelimit.testing.ChangingNode.caller;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.billing.World;
import dev.ratelimit.internal.changes.ChangeLog;
import dev.ratelimit.internal.changes.Note;
import dev.ratelimit.internal.failure.StoreProblems;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.rulebook.AccessEntry;
import dev.ratelimit.internal.rulebook.CallerOverride;
import dev.ratelimit.internal.shared.Heartbeat;
import dev.ratelimit.internal.store.DataLoss;
import dev.ratelimit.internal.store.StoreUnavailableException;
import dev.ratelimit.simulation.ChangesModel.Held;
import dev.ratelimit.simulation.ChangesModel.State;
import dev.ratelimit.testing.ChangingNode;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.ConcurrentModificationException;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Has operators change things through a few nodes, which meanwhile start, stop and lose the store. Between any two of a node's
 * calls to the store, another node may write, and the store may fail over.
 *
 * <p>A node's every answer must come from a state that the store has had since the node last had to know it. A node has to
 * know the state at its start, after its own write, and two seconds back if it has had the store for that long.
 */
final class ChangesScript {
    private static final long PROMISED = 2 * SECOND;
    private static final long SPELL = 12 * SECOND;
    // The store has trimmed its tombstones by then.
    private static final long LONG_OUTAGE = 700 * SECOND;
    // A rule's change ends at the node's next poll.
    private static final long POLL = 126 * MILLI;
    private static final String CONFIGURED = "10";
    // Some nodes can't apply this limit, as if they lacked a bean.
    private static final String AWKWARD = "13";
    private static final int LONG_LIST = 2_500;

    private final class Node {
        final int number = started++;
        final ChangesServer.Link link = server.new Link();
        final boolean isPicky = world.oneIn(4);
        final boolean isBusy = world.oneIn(2);
        final long skew = world.random.nextLong(-World.HOUR, World.HOUR);
        final Heartbeat heartbeat =
                new Heartbeat(link, () -> isBusy, new StoreProblems(), new DataLoss(new Warnings()), null);
        final ChangingNode limiter = new ChangingNode(
                "api: {limit: " + CONFIGURED + "/min}", heartbeat.hosting(link), () -> world.now + skew);
        /** What each write of the running operation must do. */
        final Deque<UnaryOperator<State>> steps = new ArrayDeque<>();

        int knows;
        boolean mayRunAsConfigured;
        boolean mayReadAgain;
        boolean isCalling;
        long healthySince = world.now;
        int faults;
    }

    private final World world;
    private final ChangesServer server;
    private final ChangesModel model = new ChangesModel();
    /** The state after each write that the store still has. */
    private final List<State> stored = new ArrayList<>(List.of(State.EMPTY));

    private final List<Node> nodes = new ArrayList<>();
    private final List<String> keys = new ArrayList<>(List.of("ann", "bob"));
    private final List<String> events = new ArrayList<>();
    private final boolean hasFaults;
    private final boolean losesWrites;
    private boolean wantsLongList;
    private boolean holdsStill;
    private int started;

    ChangesScript(long seed) {
        this.world = new World(seed);
        SimulatedJdk.world = world;
        this.server = new ChangesServer(world);
        this.hasFaults = !world.oneIn(4);
        this.losesWrites = hasFaults && world.oneIn(2);
        this.wantsLongList = world.oneIn(8);
    }

    long run() {
        try {
            for (int i = world.random.nextInt(2, 4); i > 0; i--) {
                nodes.add(start());
            }
            spell();
            if (hasFaults && world.oneIn(4)) {
                breakLink(nodes.get(0), Network.State.DOWN, LONG_OUTAGE);
                spell();
                world.runFor(LONG_OUTAGE - SPELL - 3 * SECOND);
            }
            spell();
            world.runFor(5 * SECOND + PROMISED);
            nodes.forEach(this::check);
            return world.trace();
        } catch (AssertionError | RuntimeException e) {
            System.out.println(String.join("\n", events));
            throw e;
        }
    }

    private void spell() {
        for (int i = world.random.nextInt(3, 30); i > 0; i--) {
            world.after(world.random.nextLong(SPELL), () -> operate(world.anyOf(nodes)));
        }
        for (int i = world.random.nextInt(3); i > 0; i--) {
            world.after(world.random.nextLong(SPELL), this::restart);
        }
        for (int i = hasFaults ? world.random.nextInt(5) : 0; i > 0; i--) {
            world.after(world.random.nextLong(SPELL), () -> fail(world.anyOf(nodes)));
        }
        for (long at = 0; at < SPELL; at += world.random.nextLong(400 * MILLI)) {
            world.after(at, () -> nodes.forEach(this::check));
        }
        world.runFor(SPELL);
    }

    private void note(Node node, String what) {
        events.add(Request.time(world.now) + " node " + node.number + " " + what);
    }

    private Node start() {
        Node node = new Node();
        note(node, "starts" + (node.isPicky ? ", and can't apply " + AWKWARD : ""));
        if (node.isPicky) {
            node.limiter.rulebook().require("the simulation", ChangesScript::refuseAwkward);
        }
        node.link.beforeCall = () -> meddle(node);
        node.link.afterWrite = () -> written(node);
        if (hasFaults && world.oneIn(4)) {
            breakLink(node, Network.State.DOWN, world.random.nextLong(4 * SECOND));
        }
        node.knows = model.latest();
        node.heartbeat.start();
        node.limiter.changes().start();
        node.mayRunAsConfigured = node.faults > 0;
        check(node);
        return node;
    }

    private static void refuseAwkward(Map<String, Rule> rules) {
        if (rules.values().stream().anyMatch(rule -> rule.limits().get(0).count() == Long.parseLong(AWKWARD))) {
            throw new InvalidSettingException("This node can't do that.", "Give another limit.");
        }
    }

    private void restart() {
        int place = world.random.nextInt(nodes.size());
        Node stopped = nodes.remove(place);
        note(stopped, "stops");
        stopped.link.beforeCall = () -> {};
        stopped.link.state = Network.State.DOWN;
        stopped.faults++;
        nodes.add(place, start());
    }

    private void fail(Node node) {
        if (losesWrites && !holdsStill && world.oneIn(3)) {
            int kept = world.oneIn(5) ? 0 : Math.max(0, stored.size() - 1 - world.random.nextInt(1, 4));
            note(node, "sees the store go back from " + (stored.size() - 1) + " writes to " + kept);
            server.keepOnly(kept);
            stored.subList(kept + 1, stored.size()).clear();
            model.change(any -> stored.get(kept), world.now);
        } else {
            Network.State state = world.oneIn(3) ? Network.State.LOSES_REPLIES : Network.State.DOWN;
            breakLink(node, state, world.random.nextLong(world.oneIn(2) ? 300 * MILLI : 5 * SECOND));
        }
    }

    private void breakLink(Node node, Network.State state, long length) {
        note(node, "is " + state + " until " + Request.time(world.now + length));
        node.link.state = state;
        node.mayReadAgain = true;
        node.faults++;
        world.after(length, () -> {
            if (--node.faults == 0) {
                node.link.state = Network.State.HEALTHY;
                node.healthySince = world.now;
            }
        });
    }

    /** Runs between two of a node's calls to the store. */
    private void meddle(Node node) {
        boolean wasCalling = node.isCalling;
        node.isCalling = true;
        if (hasFaults && world.oneIn(60)) {
            fail(node);
        } else if (!holdsStill && !nodes.isEmpty() && world.oneIn(wasCalling ? 15 : 60)) {
            operate(world.anyOf(nodes));
        }
        node.isCalling = wasCalling;
    }

    private void written(Node node) {
        assertThat(node.steps)
                .as("The writes that this operation may still make")
                .isNotEmpty();
        model.change(node.steps.remove(), world.now);
        stored.add(model.state(model.latest()));
        note(node, "has made write " + (stored.size() - 1));
    }

    private void operate(Node node) {
        if (node.isCalling) {
            return;
        }
        String key = world.anyOf(keys.subList(0, 2));
        Duration lifetime =
                world.oneIn(2) ? null : Duration.of(world.random.nextLong(MILLI, 8 * SECOND), ChronoUnit.MICROS);
        AccessEntry.Action action = world.anyOf(List.of(AccessEntry.Action.values()));
        String listed = Text.spell(action) + " " + key;
        String own = Integer.toString(world.random.nextInt(100, 200));
        ChangingNode limiter = node.limiter;
        switch (world.random.nextInt(12)) {
            case 0, 1 ->
                attempt(
                        node,
                        listed + " for " + lifetime,
                        () -> limiter.list(action, lifetime, List.of(key)),
                        List.of(state -> state.listing(listed, endOf(lifetime), world.now)));
            case 2, 3 ->
                attempt(
                        node,
                        "lift " + listed,
                        () -> limiter.changes().lift(caller(key).digest(), action),
                        List.of(state -> state.with(listed, List.of())));
            case 4 ->
                attempt(
                        node,
                        "give " + key + " " + own + " for " + lifetime,
                        () -> limiter.changes()
                                .override("api", caller(key), new CallerOverride(own + "/min"), lifetime, Note.NONE),
                        List.of(state -> state.with("limit " + key, List.of(new Held(own, endOf(lifetime))))));
            case 5 ->
                attempt(
                        node,
                        "remove the override of " + key,
                        () -> limiter.changes()
                                .removeOverride("api", caller(key).digest()),
                        List.of(state -> state.with("limit " + key, List.of())));
            case 6 -> forget(node, key);
            case 7 -> blockManyOrErr(node, lifetime);
            default -> changeRule(node, lifetime);
        }
    }

    private long endOf(@Nullable Duration lifetime) {
        return lifetime == null ? NEVER : world.now + lifetime.toNanos() / 1000;
    }

    /** The manual asks that nothing more is stored of a caller while they are being forgotten. */
    private void forget(Node node, String key) {
        holdsStill = true;
        attempt(
                node,
                "forget " + key,
                () -> node.limiter.forget(key),
                List.of(state -> state.with("block " + key, List.of())
                        .with("exempt " + key, List.of())
                        .with("limit " + key, List.of())));
        holdsStill = false;
    }

    /** A long list takes several writes, and several pages to read. */
    private void blockManyOrErr(Node node, @Nullable Duration lifetime) {
        if (!wantsLongList) {
            attempt(
                    node,
                    "set a wrong limit",
                    () -> {
                        node.limiter.set("api", "limit", "lots", lifetime);
                        throw new AssertionError("A wrong limit was accepted");
                    },
                    List.of(),
                    state -> true);
            return;
        }
        wantsLongList = false;
        List<String> many = IntStream.range(0, LONG_LIST).mapToObj(i -> "k" + i).toList();
        List<String> watched =
                ChangeLog.chunks(many).stream().map(some -> some.get(0)).toList();
        keys.addAll(watched);
        attempt(
                node,
                "block many for " + lifetime,
                () -> node.limiter.list(AccessEntry.Action.BLOCK, lifetime, many),
                watched.stream()
                        .<UnaryOperator<State>>map(
                                key -> state -> state.listing("block " + key, endOf(lifetime), world.now))
                        .toList());
    }

    private void changeRule(Node node, @Nullable Duration lifetime) {
        String rule = world.oneIn(3) ? "made" : "api";
        String count =
                world.oneIn(5) ? null : world.oneIn(5) ? AWKWARD : Integer.toString(world.random.nextInt(20, 100));
        Long expected =
                world.oneIn(2) ? null : (Long) (model.state(model.latest()).versionOf(rule) - world.random.nextInt(2));
        Predicate<State> isStale = state -> expected != null && state.versionOf(rule) != expected;
        UnaryOperator<State> step =
                state -> state.changing(rule, count == null ? null : new Held(count, endOf(lifetime)), world.now);
        attempt(
                node,
                "set " + rule + " to " + count + " for " + lifetime + " at version " + expected,
                () -> node.limiter.change(
                        rule, ChangingNode.edit("limit", count == null ? null : count + "/min", lifetime), expected),
                List.of(state -> {
                    assertThat(isStale.test(state))
                            .as("A change of a stale version is stored")
                            .isFalse();
                    assertThat(node.isPicky && AWKWARD.equals(count))
                            .as("An unchecked change is stored")
                            .isFalse();
                    return step.apply(state);
                }),
                state -> isStale.test(state)
                        || (node.isPicky
                                && step.apply(state).inForce("rule " + rule, world.now).stream()
                                        .anyMatch(held -> held.value().equals(AWKWARD))));
    }

    private void attempt(Node node, String what, Runnable operation, List<UnaryOperator<State>> steps) {
        attempt(node, what, operation, steps, state -> false);
    }

    private void attempt(
            Node node, String what, Runnable operation, List<UnaryOperator<State>> steps, Predicate<State> mayRefuse) {
        note(node, "is asked to " + what);
        int before = model.latest();
        node.steps.addAll(steps);
        node.isCalling = true;
        try {
            operation.run();
            for (UnaryOperator<State> unwritten : node.steps) {
                assertThat(statesSince(before))
                        .as("It may write nothing only if that changes nothing")
                        // A failover during the call can bring back the version that it expects.
                        .filteredOn(mayRefuse.negate())
                        .anyMatch(state -> unwritten.apply(state).meansTheSameAs(state, world.now));
            }
            node.knows = before + steps.size() - node.steps.size();
            node.mayRunAsConfigured = false;
        } catch (StoreUnavailableException e) {
            assertThat(node.faults).as("Faults that explain a failed change").isPositive();
        } catch (InvalidSettingException | ConcurrentModificationException e) {
            assertThat(node.steps).as("A refused change writes nothing").hasSameSizeAs(steps);
            assertThat(statesSince(before))
                    .as("A reason for: " + e.getMessage())
                    .anyMatch(mayRefuse);
        }
        node.steps.clear();
        node.isCalling = false;
        check(node);
    }

    private List<State> statesSince(int number) {
        return IntStream.rangeClosed(number, model.latest())
                .mapToObj(model::state)
                .toList();
    }

    private void check(Node node) {
        if (node.faults == 0 && world.now - node.healthySince >= PROMISED) {
            node.knows = Math.max(node.knows, model.numberAt(world.now - PROMISED));
            node.mayRunAsConfigured = false;
        }
        keys.forEach(key -> check(node, "api", key));
        check(node, "made", "nobody");
        if (node.link.hasReadALineTwice && !node.mayReadAgain && !losesWrites) {
            throw new AssertionError("Node " + node.number + " has read a change twice, with nothing wrong");
        }
    }

    private void check(Node node, String rule, String key) {
        Set<String> allowed = limitsOf(node, rule);
        // A block wins over an exemption, that over the caller's own limit, and that over the rule's.
        for (String kind : List.of("limit", "exempt", "block")) {
            Set<String> values = possible(node, kind + " " + key, world.now);
            if (!values.remove(NOTHING)) {
                allowed.clear();
            }
            values.forEach(
                    value -> allowed.add(kind.equals("limit") ? value : kind.equals("block") ? "blocked" : kind));
        }
        String answer = node.limiter.meets(rule, key);
        if (!allowed.contains(answer)) {
            throw new AssertionError("At " + Request.time(world.now) + ", node " + node.number + " answers " + key
                    + " under " + rule + " with " + answer + ", and not with one of " + allowed);
        }
    }

    private Set<String> limitsOf(Node node, String rule) {
        String subject = "rule " + rule;
        Set<String> limits = possible(node, subject, world.now);
        limits.addAll(possible(node, subject, world.now - POLL));
        if (node.isPicky && limits.contains(AWKWARD)) {
            if (limits.size() == 1) {
                assertThat(node.limiter.changes().problem()).contains("of rule '" + rule + "' can't be applied");
            }
            limits.addAll(model.valuesSince(0, subject, world.now));
            limits.addAll(model.valuesSince(0, subject, world.now - POLL));
            limits.remove(AWKWARD);
        }
        if (limits.remove(NOTHING)) {
            limits.add(rule.equals("api") ? CONFIGURED : "no rule");
        }
        return limits;
    }

    private Set<String> possible(Node node, String subject, long time) {
        Set<String> values = model.valuesSince(node.knows, subject, time);
        if (node.mayRunAsConfigured) {
            values.add(NOTHING);
        }
        return values;
    }
}
