package dev.ratelimit.internal.adaptive;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.adaptive.Simulation.Call;
import dev.ratelimit.internal.adaptive.Simulation.Calls;
import dev.ratelimit.internal.adaptive.Simulation.Kind;
import dev.ratelimit.internal.adaptive.Simulation.Traffic;
import dev.ratelimit.internal.store.Member;
import java.util.ArrayList;
import java.util.List;
import java.util.function.DoubleToIntFunction;
import java.util.function.DoubleUnaryOperator;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What an adaptive limit does for services that are sent more than they can do. */
@Tag("tools")
class OverloadSimulationTest {
    private static final Member CRITICAL = new Member(1, 1, 0);
    private static final Member FLOOD = new Member(1, 1, 1);
    private static final Member QUIET = new Member(2, 1, 1);

    /**
     * Above three times the width, no fixed limit keeps the latency's bound. No limit gets more work done than there is time for, so
     * the fixed one is run only if it might matter.
     */
    private static double lostGoodput(Calls calls, double workerSeconds, Supplier<Calls> underFixedLimit) {
        return 1
                - calls.work()
                        / (calls.work() > 0.97 * workerSeconds
                                ? workerSeconds
                                : underFixedLimit.get().work());
    }

    /** In one line, quick calls wait behind slow ones. On processors each route has its own bound. */
    private static double ownTimes(Draw.Service service, Calls calls) {
        return service.kind() == Kind.POOL
                ? calls.p99() / service.slowestSeconds()
                : service.routes().stream()
                        .mapToDouble(route ->
                                calls.that(call -> call.traffic().route().equals(route.name()))
                                                .p99()
                                        / (route.seconds() * route.spread().own))
                        .max()
                        .orElseThrow();
    }

    private static void holdToBounds(Seeds seeds, Draw.Service service, double lostGoodput, double ownTimes) {
        boolean promised = service.isEven() || service.kind() == Kind.CPU;
        seeds.atMost(promised ? 0.05 : 0.3, "goodput lost, promised in full: " + promised, lostGoodput);
        // One worker's calls that vary widely tell so little that the search may not have ended.
        if (promised || service.workers() > 1) {
            seeds.atMost(5, "p99 in own times", ownTimes);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"POOL", "CPU"})
    void fromAColdOrAWarmStartItKeepsGoodputAndLatency(Kind kind) {
        Seeds.each("overload, " + kind, (draw, seeds) -> {
            Draw.Service service = draw.service(kind);
            double load = draw.between(2, 10);
            double start = draw.oneOf(0.0, service.settlingSeconds());
            double from = start + service.settlingSeconds();
            double to = from + service.settlingSeconds();
            List<Traffic> traffic = service.traffic(at -> at < start ? 0.5 : load);
            Calls calls = service.adaptive().run(to, traffic).between(from, to);
            Supplier<Calls> fixed =
                    () -> service.fixed(3 * service.workers()).run(to, traffic).between(from, to);
            holdToBounds(
                    seeds,
                    service,
                    lostGoodput(calls, (to - from) * service.workers(), fixed),
                    ownTimes(service, calls));
        });
    }

    @Test
    void itFollowsAPoolWhoseWorkersOrSpeedHalveOrDouble() {
        Seeds.each("a change under overload", (draw, seeds) -> {
            Draw.Service service = draw.evenService(Kind.POOL);
            // Enough for calls that take twice as long.
            double change = 2 * service.settlingSeconds();
            boolean worsens = draw.oneOf(true, false);
            boolean ofSpeed = draw.oneOf(true, false);
            DoubleUnaryOperator slowness = at -> ofSpeed && (at >= change) == worsens ? 2 : 1;
            DoubleToIntFunction workers =
                    at -> !ofSpeed && (at >= change) == worsens ? (service.workers() + 1) / 2 : service.workers();
            double load = draw.between(2, 5);
            List<Traffic> traffic = service.traffic(at -> load, slowness);
            double to = 3 * change;
            int width = workers.applyAsInt(to);
            Calls calls = new Simulation(service.seed(), Kind.POOL, workers, 1, 1000)
                    .run(to, traffic)
                    .between(2 * change, to);
            Supplier<Calls> fixed = () -> new Simulation(service.seed(), Kind.POOL, workers, 3 * width, 3 * width)
                    .run(to, traffic)
                    .between(2 * change, to);
            holdToBounds(
                    seeds,
                    service,
                    lostGoodput(calls, change * width, fixed),
                    ownTimes(service, calls) / slowness.applyAsDouble(to));
        });
    }

    @Test
    void aColdFloodOfQuickCallsOnTheCpuIsStoppedWithinTwoSeconds() {
        Seeds.each("cold CPU", (draw, seeds) -> {
            double seconds = draw.between(0.001, 0.02);
            Draw.Service service = new Draw.Service(
                    draw.seed(),
                    Kind.CPU,
                    1 + draw.upTo(3),
                    List.of(new Draw.Route("/", 1, seconds, Draw.Spread.HALF)));
            double load = draw.between(2, 10);
            Calls calls = service.adaptive().run(5, service.traffic(at -> load)).between(2, 5);
            seeds.atMost(5, "p99 in own times", ownTimes(service, calls));
        });
    }

    /** Such as a database's, on which all queries advance together. The queue shows only when it has reached max. */
    @Test
    void processorsThatItCannotSeeTakeLonger() {
        Seeds.each("unseen processors", (draw, seeds) -> {
            Draw.Service service = draw.evenService(Kind.UNSEEN_CPU);
            double load = draw.between(2, 10);
            double from = Math.ceil(4000 / service.capacity());
            double to = 2 * from;
            List<Traffic> traffic = service.traffic(at -> load);
            Calls calls = new Simulation(service.seed(), Kind.UNSEEN_CPU, at -> service.workers(), 1, 200)
                    .run(to, traffic)
                    .between(from, to);
            Supplier<Calls> fixed =
                    () -> service.fixed(3 * service.workers()).run(to, traffic).between(from, to);
            holdToBounds(seeds, service, lostGoodput(calls, from * service.workers(), fixed), ownTimes(service, calls));
        });
    }

    @ParameterizedTest
    @EnumSource(names = {"POOL", "CPU"})
    void criticalCallsAndQuietCustomersAreServedInAFlood(Kind kind) {
        Seeds.each("protected calls, " + kind, (draw, seeds) -> {
            Draw.Service service = draw.service(kind);
            double load = draw.between(2, 10);
            List<Traffic> traffic = Stream.of(FLOOD, CRITICAL, QUIET)
                    .flatMap(member -> service.traffic(at -> member.equals(FLOOD) ? load : 0.2).stream()
                            .map(each -> each.of(member)))
                    .toList();
            double seconds = 2 * service.settlingSeconds();
            Simulation run = service.adaptive().run(seconds, traffic);
            seeds.atMost(
                    0.01,
                    "critical calls shed",
                    run.between(0, seconds).by(CRITICAL).shedPart());
            seeds.atMost(
                    service.isEven() ? 0.01 : 0.1,
                    "quiet calls shed, even: " + service.isEven(),
                    run.between(seconds / 2, seconds).by(QUIET).shedPart());
        });
    }

    @ParameterizedTest
    @EnumSource(names = {"POOL", "CPU"})
    void soonAfterAnOverloadNothingIsShedEvenOfPagesThatLoadAtOnce(Kind kind) {
        Seeds.each("after an overload, " + kind, (draw, seeds) -> {
            Draw.Service service = draw.evenService(kind);
            double load = draw.between(2, 10);
            double end = Math.ceil(service.settlingSeconds() * draw.between(0.5, 2));
            int together = draw.oneOf(1, 12);
            List<Traffic> traffic = new ArrayList<>(service.traffic(at -> at < end ? load : 0));
            traffic.add(service.traffic(at -> at < end ? 0 : together > 1 ? 0.05 : 0.5)
                    .get(0)
                    .inBurstsOf(together));
            double allowed = Math.max(5, Math.max(10 * service.slowestSeconds(), 300 / service.capacity()));
            double last = service
                    .adaptive()
                    .run(end + 2 * allowed, traffic)
                    .between(end, end + 2 * allowed)
                    .that(Call::wasShed)
                    .all()
                    .stream()
                    .mapToDouble(Call::at)
                    .max()
                    .orElse(end);
            seeds.atMost(1, "last shed, in parts of the time allowed", (last - end) / allowed);
        });
    }

    @Test
    void halfAnHourOfMildOverloadDoesNotDrift() {
        Draw.Service service = poolOfTen();
        Simulation run = service.adaptive().run(1800, service.traffic(at -> 1.2));
        assertThat(run.between(1500, 1800).p99()).isLessThan(5 * service.slowestSeconds());
        assertThat(run.between(20, 1800).work()).isGreaterThan(0.9 * 1780 * service.workers());
    }

    @Test
    void itAlsoAdaptsUnderASmallMax() {
        Traffic flood = new Traffic("/", at -> 200, (random, at) -> Draw.Spread.HALF.around(0.05, random));
        Simulation run = new Simulation(0, Kind.POOL, at -> 2, 1, 20).run(60, List.of(flood));
        assertThat(run.between(20, 60).p99()).isLessThan(5 * 0.05);
    }

    private static Draw.Service poolOfTen() {
        return new Draw.Service(0, Kind.POOL, 10, List.of(new Draw.Route("/", 1, 0.08, Draw.Spread.HALF)));
    }

    private static Traffic load(double timesCapacity, Member member) {
        return poolOfTen().traffic(at -> timesCapacity).get(0).of(member);
    }

    @Test
    void floodsSplitWhatHigherPrioritiesLeaveByWeight() {
        Member heavy = new Member(2, 3, 1);
        Calls calls = poolOfTen()
                .adaptive()
                .run(60, List.of(load(0.4, CRITICAL), load(8, FLOOD), load(3, heavy), load(3, new Member(3, 1, 2))))
                .between(10, 60);
        assertThat(calls.by(CRITICAL).shedPart()).isLessThan(0.01);
        assertThat(calls.by(heavy).work() / calls.by(FLOOD).work()).isBetween(2.0, 5.0);
        assertThat(calls.by(new Member(3, 1, 2)).work()).isLessThan(0.02 * calls.work());
    }

    @Test
    void oneOffCallersBreakNeitherTheBoundNorTheLimit() {
        Simulation run = poolOfTen().adaptive().run(40, List.of(load(20, new Member(-1, 1, 0))));
        assertThat(run.pool().members()).isLessThanOrEqualTo(1024);
        assertThat(run.between(10, 40).p99()).isLessThan(8 * 0.08);
    }

    @Test
    void streamsAndRoutesThatDoNotQueueHideNoQueue() {
        Traffic queries = poolOfTen().traffic(at -> at < 60 ? 0.5 : 5).get(0);
        Traffic streams = new Traffic("/stream", at -> at < 30 ? 2 : 0, (random, at) -> 3600).withoutWorker();
        Traffic cached = new Traffic("/cached", at -> 1000, (random, at) -> 0.002).withoutWorker();
        Calls calls = poolOfTen()
                .adaptive()
                .run(180, List.of(queries, streams, cached))
                .between(120, 180)
                .of(queries);
        assertThat(calls.p99()).isLessThan(5 * 0.08);
        assertThat(calls.work()).isGreaterThan(0.8 * 60 * 10);
    }
}
