package dev.ratelimit.internal.region;

import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Duration;
import java.time.ZoneId;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;

/** One round: reads the reports, steps each tracked ledger, and reports. It keeps nothing, so any node may run it. */
public record Rebalancer(
        Shares shares, ZoneId zone, Duration interval, Backend backend, RegionStore store, Coordinator coordinator) {
    /** The subjects that one region may have tracked on its own account. */
    public static final int MAX_TRACKED = 1_000;

    /** A report counts as fresh for this many intervals. */
    static final int FRESH_INTERVALS = 3;

    private static final Log LOG = LogFactory.getLog(Rebalancer.class);
    private static final int TERM_INTERVALS = 24;
    private static final int STEPS_AT_ONCE = 32;
    private static final Duration STEP_TIMEOUT = Duration.ofSeconds(2);
    private static final Duration REPORT_LIFE = Duration.ofDays(1);

    private record Report(boolean fresh, Map<String, RegionReport> positions) {}

    private record Outcome(RegionReport position, RegionStore.Terms terms) {}

    Summary round(Set<String> nominated) {
        Map<String, Report> reports = new TreeMap<>();
        Map<String, String> disagreeing = new TreeMap<>();
        coordinator.read().forEach((region, posting) -> {
            boolean fresh = posting.age().compareTo(interval.multipliedBy(FRESH_INTERVALS)) <= 0;
            String weights = posting.text().lines().findFirst().orElse("");
            if (weights.equals(shares.toString())) {
                Map<String, RegionReport> positions =
                        RegionReport.parseAll(posting.text().lines().skip(1));
                reports.put(region, new Report(fresh, positions));
            } else if (fresh) {
                disagreeing.put(region, weights);
            }
        });
        Map<String, Outcome> outcomes = stepAll(tracked(nominated, reports), nominated, reports);
        StringJoiner report = new StringJoiner("\n").add(shares.toString());
        Map<String, RegionStore.Terms> terms = new HashMap<>();
        outcomes.forEach((subject, outcome) -> {
            report.add(outcome.position().line(subject));
            terms.put(subject, outcome.terms());
        });
        coordinator.post(shares.home(), report.toString(), REPORT_LIFE);
        List<String> silent = shares.regions().stream()
                .filter(region -> !region.equals(shares.home())
                        && !(reports.containsKey(region) && reports.get(region).fresh()))
                .toList();
        return new Summary(silent, disagreeing, terms);
    }

    /** Those already tracked come first, so that a crowd of new callers can't push out a running loan. */
    private List<String> tracked(Set<String> nominated, Map<String, Report> reports) {
        Set<String> tracked = new LinkedHashSet<>();
        reports.values().stream()
                .filter(Report::fresh)
                .forEach(report -> report.positions().forEach((subject, position) -> {
                    if (position.open()) {
                        tracked.add(subject);
                    }
                }));
        tracked.addAll(nominated);
        return tracked.stream()
                .limit((long) MAX_TRACKED * shares.regions().size())
                .toList();
    }

    private Map<String, Outcome> stepAll(List<String> subjects, Set<String> nominated, Map<String, Report> reports) {
        Map<String, Outcome> outcomes = new LinkedHashMap<>();
        for (int from = 0; from < subjects.size(); from += STEPS_AT_ONCE) {
            Map<String, CompletableFuture<Outcome>> steps = new LinkedHashMap<>();
            for (String subject : subjects.subList(from, Math.min(subjects.size(), from + STEPS_AT_ONCE))) {
                CompletableFuture<Outcome> step =
                        step(GlobalBucket.parse(subject, shares, zone), nominated.contains(subject), reports);
                steps.put(subject, step.orTimeout(STEP_TIMEOUT.toMillis(), TimeUnit.MILLISECONDS));
            }
            steps.forEach((subject, step) -> {
                try {
                    outcomes.put(subject, step.join());
                } catch (CompletionException e) {
                    LOG.debug("A ledger is left as it is until the next round", e);
                }
            });
        }
        return outcomes;
    }

    private CompletableFuture<Outcome> step(GlobalBucket subject, boolean nearShare, Map<String, Report> reports) {
        return store.read(subject.caller(), subject.ledgerId())
                .thenCompose(page -> touch(subject).thenCompose(before -> {
                    LoanBook ledger = new LoanBook(subject, page, MicroClock.micros(interval) * TERM_INTERVALS);
                    long spent = subject.spent(before, page.nowMicros());
                    long want = Demand.want(subject, nearShare, before.count(), spent, ledger.demandPerPeriod());
                    Map<String, Long> wants = hear(ledger, subject, reports);
                    wants.put(shares.home(), want);
                    ledger.aim(Demand.amountsToLend(subject, shares, wants));
                    return write(subject, ledger, page.version())
                            .thenCompose(version -> touch(subject).thenCompose(after -> {
                                ledger.commit(subject.spent(after, page.nowMicros()));
                                return write(subject, ledger, version);
                            }))
                            .thenApply(version -> new Outcome(ledger.position(want), ledger.termsFromNow()));
                }));
    }

    /** Returns the other regions' fresh wants. */
    private Map<String, Long> hear(LoanBook ledger, GlobalBucket subject, Map<String, Report> reports) {
        Map<String, Long> wants = new HashMap<>();
        String name = subject.toString();
        String home = shares.home();
        reports.forEach((region, report) -> {
            RegionReport theirs = report.positions().get(name);
            if (theirs != null && !region.equals(home)) {
                ledger.hear(region, theirs.offers().get(home), theirs.loans().get(home));
                if (report.fresh()) {
                    wants.put(region, theirs.want());
                }
            }
        });
        return wants;
    }

    private CompletableFuture<Reading> touch(GlobalBucket subject) {
        return backend.submit(Command.on(Command.Op.TOUCH, subject.caller(), List.of(subject.bucket()), 0))
                .thenApply(readings -> readings.get(0));
    }

    private CompletableFuture<Long> write(GlobalBucket subject, LoanBook ledger, long version) {
        return store.write(
                subject.caller(), subject.ledgerId(), version, ledger.terms(), ledger.body(), ledger.lifeMicros());
    }
}
