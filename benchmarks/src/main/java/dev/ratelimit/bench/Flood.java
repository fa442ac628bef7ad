package dev.ratelimit.bench;

import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Server;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Locale;
import java.util.function.Predicate;

/** The answers of a new server to some traffic, or a part of them. */
record Flood(List<OpenLoad.Answer> answers, double fromSeconds, double untilSeconds) {

    static Flood of(Server server, NodeBuilder builder, int seconds, int patienceSeconds, OpenLoad.Traffic... traffic) {
        try (SlowService service = new SlowService(server, builder)) {
            service.node().get("/sleep/quick?ms=0");
            Race.letCompilerCatchUp();
            return new Flood(
                    OpenLoad.run(service.node().port(), seconds, patienceSeconds, List.of(traffic), at -> {}),
                    0,
                    seconds);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private Flood that(Predicate<OpenLoad.Answer> test) {
        return new Flood(answers.stream().filter(test).toList(), fromSeconds, untilSeconds);
    }

    Flood between(double from, double until) {
        return new Flood(that(answer -> answer.atSeconds() >= from && answer.atSeconds() < until).answers, from, until);
    }

    Flood ofTraffic(int traffic) {
        return that(answer -> answer.traffic() == traffic);
    }

    double goodput() {
        return that(OpenLoad.Answer::isGood).answers.size() / (untilSeconds - fromSeconds);
    }

    double percentServed() {
        return 100.0 * that(OpenLoad.Answer::isGood).answers.size() / answers.size();
    }

    /** Of the requests that were not refused. One that its client gave up on counts with the time that it had waited. */
    double p99Millis() {
        double[] sorted = answers.stream()
                .filter(answer -> answer.isGood() || answer.status() == 0)
                .mapToDouble(OpenLoad.Answer::millis)
                .sorted()
                .toArray();
        return sorted.length == 0 ? Double.NaN : sorted[(int) (0.99 * sorted.length)];
    }

    /** When the last request was sent that got no answer in time. */
    double lastLateSeconds() {
        return answers.stream()
                .filter(answer -> answer.status() == 0)
                .mapToDouble(OpenLoad.Answer::atSeconds)
                .max()
                .orElse(0);
    }

    @Override
    public String toString() {
        return String.format(Locale.ROOT, "%.0f (%.0f)", goodput(), p99Millis());
    }
}
