package dev.ratelimit.overload;

import dev.ratelimit.testing.TestClock;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import org.jspecify.annotations.Nullable;

/** Customers who call one limit at random times. */
final class Crowd {
    private static final int STEP_MILLIS = 10;
    private static final int STEPS_PER_SECOND = 1000 / STEP_MILLIS;
    private static final int SETTLING_SECONDS = 2;

    /** A name of null makes each call a new caller's. */
    record Customer(@Nullable String name, String plan, double perSecond, long cost) {
        Customer(@Nullable String name, String plan, double perSecond) {
            this(name, plan, perSecond, 1);
        }
    }

    /**
     * {@code asked} and {@code served} are each customer's calls a second, once the shares have settled.
     *
     * @param servedByStep all that was served up to the end of each step, from the first
     */
    record Outcome(double[] asked, double[] served, double meanRunning, int mostRunning, long[] servedByStep) {
        double partServed(int customer) {
            return served[customer] / asked[customer];
        }

        double allServed() {
            return Arrays.stream(served).sum();
        }
    }

    private final Door door;
    private final TestClock clock;
    private final Random random;
    private final List<Customer> customers;

    Crowd(Door door, TestClock clock, Random random, List<Customer> customers) {
        this.door = door;
        this.clock = clock;
        this.random = random;
        this.customers = customers;
    }

    /** Each call runs for {@code callSteps} on average. */
    Outcome play(int seconds, int callSteps) {
        double[] asked = new double[customers.size()];
        double[] served = new double[customers.size()];
        long[] servedByStep = new long[seconds * STEPS_PER_SECOND];
        List<Runnable> running = new ArrayList<>();
        long total = 0;
        double meanRunning = 0;
        int mostRunning = 0;
        for (int step = 0; step < servedByStep.length; step++) {
            clock.advanceMillis(STEP_MILLIS);
            running.removeIf(call -> mayEnd(call, callSteps));
            double counted = step < SETTLING_SECONDS * STEPS_PER_SECOND ? 0 : 1.0 / (seconds - SETTLING_SECONDS);
            for (int who : arrivals()) {
                Runnable call = enter(customers.get(who));
                asked[who] += counted;
                if (call != null) {
                    running.add(call);
                    served[who] += counted;
                    total++;
                }
            }
            servedByStep[step] = total;
            meanRunning += running.size() * counted / STEPS_PER_SECOND;
            mostRunning = Math.max(mostRunning, running.size());
        }
        running.forEach(Runnable::run);
        return new Outcome(asked, served, meanRunning, mostRunning, servedByStep);
    }

    private boolean mayEnd(Runnable call, int callSteps) {
        boolean ends = random.nextInt(callSteps) == 0;
        if (ends) {
            call.run();
        }
        return ends;
    }

    private List<Integer> arrivals() {
        List<Integer> arrivals = new ArrayList<>();
        for (int who = 0; who < customers.size(); who++) {
            double expected = customers.get(who).perSecond() / STEPS_PER_SECOND;
            for (double at = random.nextExponential(); at < expected; at += random.nextExponential()) {
                arrivals.add(who);
            }
        }
        Collections.shuffle(arrivals, random);
        return arrivals;
    }

    private @Nullable Runnable enter(Customer customer) {
        String name = customer.name() == null ? "new" + random.nextLong() : customer.name();
        return door.enter(name, customer.plan(), customer.cost(), random);
    }
}
