package dev.ratelimit.internal.region;

import dev.ratelimit.internal.caller.Caller;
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

/**
 * Runs one round: it reads the reports, updates each tracked loan book, and posts this region's report. It keeps no
 * state, so any node may run it.
 */
public record Rebalancer(
        Shares shares, ZoneId zone, Duration interval, Backend backend, RegionStore store, Coordinator coordinator) {
    /** The global buckets that one region may have tracked on its own account. */
    public static final int MAX_TRACKED = 1_000;

    /** A report counts as fresh for this many intervals. */
    static final int FRESH_INTERVALS = 3;

    private static final Log LOG = LogFactory.getLog(Rebalancer.class);
    private static final int TERM_INTERVALS = 24;
    private static final int STEPS_AT_ONCE = 32;
    private static final Duration STEP_TIMEOUT = Duration.ofSeconds(2);
    private static final Duration REPORT_LIFE = Duration.ofDays(1);

    private record Report(boolean fresh, Map<String, RegionReport> byBucket) {}

    private record Outcome(RegionReport regionReport, RegionStore.Terms terms) {}

    Summary round(Set<String> nominated) {
        Map<String, Report> reports = new TreeMap<>();
        Map<String, String> disagreeing = new TreeMap<>();
        coordinator.read().forEach((region, posting) -> {
            boolean fresh = posting.age().compareTo(interval.multipliedBy(FRESH_INTERVALS)) <= 0;
            String weights = posting.text().lines().findFirst().orElse("");
            if (weights.equals(shares.toString())) {
                Map<String, RegionReport> byBucket =
                        RegionReport.parseAll(posting.text().lines().skip(1));
                reports.put(region, new Report(fresh, byBucket));
            } else if (fresh) {
                disagreeing.put(region, weights);
            }
        });
        Map<String, Outcome> outcomes = stepAll(tracked(nominated, reports), nominated, reports);
        StringJoiner report = new StringJoiner("\n").add(shares.toString());
        Map<String, RegionStore.Terms> terms = new HashMap<>();
        outcomes.forEach((global, outcome) -> {
            report.add(outcome.regionReport().line(global));
            terms.put(global, outcome.terms());
        });
        coordinator.post(shares.home(), report.toString(), REPORT_LIFE);
        List<String> silent = shares.regions().stream()
                .filter(region -> !region.equals(shares.home())
                        && !(reports.containsKey(region) && reports.get(region).fresh()))
                .toList();
        return new Summary(silent, disagreeing, terms);
    }

    /**
     * Lists the global buckets for this round. The ones that are tracked already come first, so that a crowd of new
     * callers can't push out a running loan.
     */
    private List<String> tracked(Set<String> nominated, Map<String, Report> reports) {
        Set<String> tracked = new LinkedHashSet<>();
        reports.values().stream()
                .filter(Report::fresh)
                .forEach(report -> report.byBucket().forEach((global, regionReport) -> {
                    if (regionReport.open()) {
                        tracked.add(global);
                    }
                }));
        tracked.addAll(nominated);
        return tracked.stream()
                .limit((long) MAX_TRACKED * shares.regions().size())
                .toList();
    }

    private Map<String, Outcome> stepAll(List<String> globals, Set<String> nominated, Map<String, Report> reports) {
        Map<String, Outcome> outcomes = new LinkedHashMap<>();
        for (int from = 0; from < globals.size(); from += STEPS_AT_ONCE) {
            Map<String, CompletableFuture<Outcome>> steps = new LinkedHashMap<>();
            for (String global : globals.subList(from, Math.min(globals.size(), from + STEPS_AT_ONCE))) {
                CompletableFuture<Outcome> step =
                        step(GlobalBucket.parse(global, shares, zone), nominated.contains(global), reports);
                steps.put(global, step.orTimeout(STEP_TIMEOUT.toMillis(), TimeUnit.MILLISECONDS));
            }
            steps.forEach((global, step) -> {
                try {
                    outcomes.put(global, step.join());
                } catch (CompletionException e) {
                    LOG.debug("A ledger is left as it is until the next round", e);
                }
            });
        }
        return outcomes;
    }

    private CompletableFuture<Outcome> step(GlobalBucket global, boolean nearShare, Map<String, Report> reports) {
        return store.read(global.caller(), global.loanBookId())
                .thenCompose(page -> touch(global).thenCompose(before -> {
                    LoanBook loanBook = new LoanBook(global, page, MicroClock.micros(interval) * TERM_INTERVALS);
                    long spent = global.spent(before, page.nowMicros());
                    long want = Demand.want(global, nearShare, before.count(), spent, loanBook.demandPerPeriod());
                    Map<String, Long> wants = hear(loanBook, global, reports);
                    wants.put(shares.home(), want);
                    loanBook.aim(Demand.amountsToLend(global, shares, wants));
                    return write(global, loanBook, page.version())
                            .thenCompose(version -> touch(global).thenCompose(after -> {
                                loanBook.commit(global.spent(after, page.nowMicros()));
                                return write(global, loanBook, version);
                            }))
                            .thenApply(version -> new Outcome(loanBook.regionReport(want), loanBook.termsFromNow()));
                }));
    }

    /** Returns the other regions' fresh wants. */
    private Map<String, Long> hear(LoanBook loanBook, GlobalBucket global, Map<String, Report> reports) {
        Map<String, Long> wants = new HashMap<>();
        String name = global.toString();
        String home = shares.home();
        reports.forEach((region, report) -> {
            RegionReport theirs = report.byBucket().get(name);
            if (theirs != null && !region.equals(home)) {
                loanBook.hear(region, theirs.offers().get(home), theirs.loans().get(home));
                if (report.fresh()) {
                    wants.put(region, theirs.want());
                }
            }
        });
        return wants;
    }

    private CompletableFuture<Reading> touch(GlobalBucket global) {
        return backend.submit(Command.on(Command.Op.TOUCH, Caller.named(global.caller()), List.of(global.bucket()), 0))
                .thenApply(readings -> readings.get(0));
    }

    private CompletableFuture<Long> write(GlobalBucket global, LoanBook loanBook, long version) {
        return store.write(
                global.caller(),
                global.loanBookId(),
                version,
                loanBook.terms(),
                loanBook.body(),
                loanBook.lifeMicros());
    }
}
