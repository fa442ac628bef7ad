package dev.ratelimit.simulation;

import static dev.ratelimit.internal.billing.World.MILLI;
import static dev.ratelimit.internal.billing.World.SECOND;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.account.CodeDecision;
import dev.ratelimit.internal.billing.World;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.time.MicroClock;
import java.util.ArrayList;
import java.util.List;

/**
 * Sends a few callers' requests through a few nodes, in three spells. In most runs the second spell has faults. The seed draws all that
 * happens, and at the end the {@link Judge} reads the history.
 */
final class Script {
    static final String QUIET = "quiet";
    static final List<String> FLOODS = List.of("a", "b");

    private static final long SPELL = 7 * SECOND;
    // Longer than a slot lasts without renewal.
    private static final long LONG_WORK = 17 * SECOND;

    private final class Node {
        final int number = started++;
        final Network network = new Network(world);
        final Wiring limiter = Wiring.overNetwork(setup, network::connect, () -> world.now);
        boolean isAlive = true;
    }

    private final World world;
    private final Setup setup;
    private final List<Node> nodes = new ArrayList<>();
    private final List<Request> requests = new ArrayList<>();
    private final List<Fault> faults = new ArrayList<>();
    private final boolean refunds;
    private final boolean givesUp;
    private int started;

    Script(long seed) {
        this.world = new World(seed);
        SimulatedJdk.world = world;
        this.setup = Setup.drawnFrom(world);
        this.refunds = !setup.isFair() && !setup.uses(Algorithm.LEAKY_BUCKET) && world.oneIn(4);
        this.givesUp = world.oneIn(3);
    }

    History run() {
        for (int i = 0; i < setup.nodes(); i++) {
            nodes.add(new Node());
        }
        world.runFor(SECOND + world.random.nextLong(5 * SECOND));
        if (setup.isFair() && setup.uses(Algorithm.TOKEN_BUCKET) && setup.slots() + setup.maxWait() == 0) {
            floodBesideAQuietCaller();
        }
        boolean hasFaults = !world.oneIn(3);
        List<String> callers = world.oneIn(2) ? List.of("a") : List.of("a", "b");
        for (int spell = 0; spell < 3; spell++) {
            callers.forEach(this::planRequests);
            if (spell == 1 && hasFaults) {
                planFaults();
            }
            world.runFor(SPELL + (world.oneIn(3) ? world.random.nextLong(LONG_WORK) : 0));
        }
        world.runFor(LONG_WORK);
        return new History(setup, requests, faults, world.trace());
    }

    /** From well under the limit to far above it, in a steady stream and in bursts, through one node or all. */
    private void planRequests(String caller) {
        double fitting = setup.rate() == null ? 40 : 2 * setup.rate().unitsIn(SPELL) / (1 + setup.maxCost());
        double wanted = fitting * world.anyOf(List.of(0.3, 1.0, 1.5, 3.0));
        int left = (int) Math.min(wanted, setup.lease() == 0 ? 150 : 600);
        long length = (long) (SPELL * left / wanted);
        long begin = world.random.nextLong(SPELL - length + 1);
        int reached = world.oneIn(4) ? 1 : nodes.size();
        while (left > 0) {
            long at = begin + world.random.nextLong(length);
            for (int burst = world.oneIn(15) ? world.random.nextInt(20) : 0; burst >= 0; burst--, left--) {
                world.after(
                        at + world.random.nextLong(3 * MILLI),
                        () -> ask(nodes.get(world.random.nextInt(reached)), caller));
            }
        }
    }

    private void floodBesideAQuietCaller() {
        long length = (long) (6 * setup.rate().burst() / setup.rate().unitsIn(1));
        long gap = (long) ((1 + setup.maxCost()) / 2.0 / setup.rate().unitsIn(1));
        askSteadily(QUIET, 0, length, (long) (6 * setup.maxCost() / setup.rate().unitsIn(1)));
        askSteadily(FLOODS.get(0), gap, length, gap / 2);
        askSteadily(FLOODS.get(1), gap, length, gap);
        world.runFor(length + SECOND);
    }

    private void askSteadily(String caller, long from, long to, long gap) {
        for (long at = from; at < to; at += gap) {
            world.after(at + world.random.nextLong(MILLI), () -> ask(world.anyOf(nodes), caller));
        }
    }

    private void ask(Node node, String caller) {
        Request request = new Request(node.number, caller, 1 + world.random.nextInt(setup.maxCost()), world.now);
        requests.add(request);
        CodeDecision decision = node.limiter.ask(caller, request.cost);
        // Through the queue, so that nothing swallows a failed assertion.
        decision.whenDecided(() -> after(0, node, () -> answered(node, request, decision)));
        if (givesUp && world.oneIn(5)) {
            after(world.random.nextLong(setup.maxWait() + MILLI), node, () -> {
                request.gaveUp = decision.isDecided() ? Request.NEVER : world.now;
                decision.stopWaiting();
            });
        }
    }

    private void answered(Node node, Request request, CodeDecision decision) {
        assertThat(decision.fault()).isNull();
        request.answered = world.now;
        request.reason = decision.getReason();
        request.isApproximate = decision.isApproximate();
        request.retryAfter = decision.getRetryAfter().map(MicroClock::micros).orElse(0L);
        if (decision.isAllowed()) {
            long work = world.oneIn(150) ? LONG_WORK : world.random.nextLong(world.oneIn(5) ? 2 * SECOND : 200 * MILLI);
            after(work, node, () -> {
                request.ended = world.now;
                request.refund = refunds && world.oneIn(3) ? 1 + world.random.nextLong(request.cost) : 0;
                decision.settle(request.cost - request.refund);
                decision.close();
            });
        }
    }

    private void after(long micros, Node node, Runnable work) {
        world.after(micros, () -> {
            if (node.isAlive) {
                work.run();
            }
        });
    }

    /** One after another, each for one node or for all. */
    private void planFaults() {
        for (long at = world.random.nextLong(2 * SECOND); at < SPELL; ) {
            long length = Math.min(SPELL - at, world.random.nextLong(world.oneIn(2) ? 400 * MILLI : 4 * SECOND));
            Network.State state = world.anyOf(List.of(Network.State.values()));
            int only = world.oneIn(2) ? world.random.nextInt(nodes.size()) : -1;
            world.after(at, () -> {
                if (state != Network.State.HEALTHY) {
                    List.copyOf(only < 0 ? nodes : List.of(nodes.get(only)))
                            .forEach(node -> breakNetwork(node, state, length));
                } else if (only >= 0) {
                    replace(only);
                }
            });
            at += length + 1 + world.random.nextLong(world.oneIn(2) ? 300 * MILLI : 3 * SECOND);
        }
    }

    private void breakNetwork(Node node, Network.State state, long length) {
        faults.add(new Fault(node.number, state, world.now, world.now + length));
        node.network.become(state);
        world.after(length, () -> node.network.become(Network.State.HEALTHY));
    }

    /** Kills a node and starts another. Nothing that the dead one does from now on reaches the store or a caller. */
    private void replace(int place) {
        Node dead = nodes.get(place);
        dead.isAlive = false;
        dead.network.become(Network.State.DOWN);
        for (Request request : requests) {
            if (request.node == dead.number
                    && request.ended == Request.NEVER
                    && (request.reason == null || request.isServed())) {
                request.wasKilled = true;
                request.ended = world.now;
                request.answered = Math.min(request.answered, world.now);
            }
        }
        faults.add(new Fault(dead.number, null, world.now, world.now));
        nodes.set(place, new Node());
    }
}
