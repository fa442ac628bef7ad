package dev.ratelimit.internal.adaptive;

import dev.ratelimit.internal.adaptive.Simulation.Calls;
import dev.ratelimit.internal.adaptive.Simulation.Kind;
import dev.ratelimit.internal.adaptive.Simulation.Traffic;
import java.util.ArrayList;
import java.util.List;
import java.util.function.DoubleUnaryOperator;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What an adaptive limit does to services that don't need it. */
@Tag("tools")
class HealthySimulationTest {
    private static final int SECONDS = 600;

    private static Calls run(Draw draw, List<Traffic> traffic) {
        return new Simulation(draw.seed(), Kind.POOL, at -> 1, 1, 100_000)
                .run(SECONDS, traffic)
                .between(0, SECONDS);
    }

    @Test
    void whereNothingQueuesNoShiftInMixSpeedOrRateSheds() {
        Seeds.each("no queue", (draw, seeds) -> {
            List<Traffic> traffic = new ArrayList<>();
            int routes = draw.upTo(12);
            for (int route = 0; route < routes; route++) {
                double seconds = draw.between(0.001, 30);
                double slowest = Math.min(30 / seconds, draw.between(1, 30));
                double mostPerSecond = Math.min(200, 1500 / (seconds * slowest)) / routes;
                DoubleUnaryOperator slowness = draw.jumping(1, slowest, SECONDS);
                Draw.Spread spread = draw.oneOf(Draw.Spread.values());
                traffic.add(new Traffic(
                                "/" + route,
                                draw.jumping(mostPerSecond / 30, mostPerSecond, SECONDS),
                                (random, at) -> spread.around(seconds * slowness.applyAsDouble(at), random))
                        .inBurstsOf(draw.oneOf(1, 1, 1, 12))
                        .withoutWorker());
            }
            seeds.atMost(0.001, "part shed", run(draw, traffic).shedPart());
        });
    }

    /** It looks just like a queue that grows, until a cut has been tried. */
    @Test
    void aDependencyThatSlowsDownBitByBitCostsAFewCallTimesOfTraffic() {
        Seeds.each("gradual slowdown", (draw, seeds) -> {
            double seconds = draw.between(0.01, 3);
            double factor = draw.between(2, 10);
            double rampSeconds = draw.between(10, 400);
            double perSecond = Math.min(60, draw.between(30, 700) / (seconds * factor));
            Draw.Spread spread = draw.oneOf(Draw.Spread.values());
            DoubleUnaryOperator mean =
                    at -> seconds * (1 + (factor - 1) * Math.max(0, Math.min(1, (at - 60) / rampSeconds)));
            Traffic traffic =
                    new Traffic("/", at -> perSecond, (random, at) -> spread.around(mean.applyAsDouble(at), random));
            double lostSeconds = run(draw, List.of(traffic.withoutWorker())).shed() / perSecond;
            seeds.atMost(10, "call times shed", lostSeconds / (seconds * factor * spread.own));
        });
    }

    @ParameterizedTest
    @EnumSource(names = {"POOL", "CPU"})
    void theShortQueuesOfABusyServiceAreLeftAlone(Kind kind) {
        Seeds.each("60% load, " + kind, (draw, seeds) -> {
            Draw.Service service = draw.service(kind);
            double seconds = 3 * service.settlingSeconds();
            Calls calls =
                    service.adaptive().run(seconds, service.traffic(at -> 0.6)).between(0, seconds);
            seeds.atMost(service.isEven() ? 0.001 : 0.05, "part shed, even: " + service.isEven(), calls.shedPart());
        });
    }
}
