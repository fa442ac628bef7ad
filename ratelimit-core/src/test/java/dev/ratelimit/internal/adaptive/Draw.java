package dev.ratelimit.internal.adaptive;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.function.DoubleUnaryOperator;

/** Draws services and their traffic from a seed. All times are in seconds. */
final class Draw {
    /** How the times of a route's calls lie around their mean. */
    enum Spread {
        NONE(1),
        HALF(1),
        EXPONENTIAL(4.6),
        LONG_TAIL(6.2),
        /** Four in five are answered from a cache. */
        CACHED(4.8);

        /** What counts as a call's own time, in means: the mean itself, or for a wide spread the 99th percentile. */
        final double own;

        Spread(double own) {
            this.own = own;
        }

        double around(double mean, Random random) {
            return mean
                    * switch (this) {
                        case NONE -> 1;
                        case HALF -> 0.5 + random.nextDouble();
                        case EXPONENTIAL -> random.nextExponential();
                        case LONG_TAIL -> Math.exp(random.nextGaussian() - 0.5);
                        case CACHED -> random.nextInt(5) == 0 ? 4.8 : 0.05;
                    };
        }
    }

    /** A route, with its part of the service's calls. */
    record Route(String name, double part, double seconds, Spread spread) {}

    /** A service that can be overloaded. */
    record Service(long seed, Simulation.Kind kind, int workers, List<Route> routes) {
        double meanSeconds() {
            return routes.stream()
                    .mapToDouble(route -> route.part() * route.seconds())
                    .sum();
        }

        double slowestSeconds() {
            return routes.stream()
                    .mapToDouble(route -> route.seconds() * route.spread().own)
                    .max()
                    .orElseThrow();
        }

        /** Whether all its calls take about the same time. */
        boolean isEven() {
            return routes.size() == 1 && routes.get(0).spread().own == 1;
        }

        /** The time that the limit has to settle. */
        double settlingSeconds() {
            return Math.ceil(50 * slowestSeconds() + (isEven() ? 2000 : 6000) / capacity());
        }

        double capacity() {
            return workers / meanSeconds();
        }

        /** The load is in capacities. Calls take {@code slowness} times their usual time. */
        List<Simulation.Traffic> traffic(DoubleUnaryOperator load, DoubleUnaryOperator slowness) {
            double capacity = capacity();
            return routes.stream()
                    .map(route -> new Simulation.Traffic(
                            route.name(),
                            at -> load.applyAsDouble(at) * capacity * route.part(),
                            (random, at) ->
                                    route.spread().around(route.seconds(), random) * slowness.applyAsDouble(at)))
                    .toList();
        }

        List<Simulation.Traffic> traffic(DoubleUnaryOperator load) {
            return traffic(load, at -> 1);
        }

        Simulation adaptive() {
            return new Simulation(seed, kind, at -> workers, 1, 1000);
        }

        Simulation fixed(int limit) {
            return new Simulation(seed, kind, at -> workers, limit, limit);
        }
    }

    private final SplittableRandom random;

    Draw(long seed) {
        this.random = new SplittableRandom(seed);
    }

    /** As likely in each order of magnitude. */
    double between(double low, double high) {
        return low * Math.pow(high / low, random.nextDouble());
    }

    int upTo(int most) {
        return (int) between(1, most + 1);
    }

    @SafeVarargs
    final <T> T oneOf(T... choices) {
        return choices[random.nextInt(choices.length)];
    }

    /** One route of any speed, or up to six, of which one may take a hundred times as long as another. */
    Service service(Simulation.Kind kind) {
        int count = oneOf(1, upTo(6));
        double seconds = between(0.005, count == 1 ? 2 : 0.02);
        double apart = count == 1 ? 1 : 100;
        double[] weights = random.doubles(count, 0.1, 1).toArray();
        double sum = Arrays.stream(weights).sum();
        List<Route> routes = new ArrayList<>();
        for (double weight : weights) {
            routes.add(
                    new Route("/" + routes.size(), weight / sum, seconds * between(1, apart), oneOf(Spread.values())));
        }
        return new Service(random.nextLong(), kind, upTo(kind == Simulation.Kind.POOL ? 48 : 16), routes);
    }

    Service evenService(Simulation.Kind kind) {
        Service any = service(kind);
        return any.isEven() ? any : evenService(kind);
    }

    long seed() {
        return random.nextLong();
    }

    /** A figure that jumps to a new value a few times. */
    DoubleUnaryOperator jumping(double low, double high, double seconds) {
        NavigableMap<Double, Double> values = new TreeMap<>(Map.of(0.0, between(low, high)));
        for (int jumps = random.nextInt(4); jumps > 0; jumps--) {
            values.put(random.nextDouble(seconds), between(low, high));
        }
        return at -> values.floorEntry(at).getValue();
    }
}
