package dev.ratelimit.internal.actuate;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.insight.AllRules;
import dev.ratelimit.internal.insight.Window;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rulebook.AccessEntry;
import dev.ratelimit.internal.rulebook.AccessList;
import dev.ratelimit.internal.store.DataLoss;
import java.time.Instant;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The page's first view: the state of the stores, the rules that refuse most, the heaviest callers and the blocks. */
record Overview(CallerOperations callers, DataLoss dataLoss, Times times) {
    private static final int RULES_SHOWN = 25;
    private static final int CALLERS_SHOWN = 10;
    private static final int ENTRIES_SHOWN = 10;
    // Finding a rule's callers reads all of its summaries.
    private static final int RULES_READ_FOR_CALLERS = 12;
    private static final int CALLERS_READ_OF_A_RULE = 50;

    private Operations operations() {
        return callers.operations();
    }

    /** It asks no store. */
    Map<String, Object> status() {
        Map<String, Object> view = operations().status().details();
        view.putAll(Views.of(
                "now",
                Instant.ofEpochMilli(times.clock().nowMillis()).toString(),
                "zone",
                times.zone().normalized() instanceof ZoneOffset fixed
                        ? fixed.getId().replace("Z", "UTC")
                        : times.zone().getId(),
                "stores",
                new TreeSet<>(operations().status().degradedByStore().keySet()),
                "timesEmptied",
                dataLoss.resets().sum(),
                "countsDropped",
                dataLoss.evictions().sum() > 0,
                "warnings",
                operations().rulebook().warnings().standing(),
                "insight",
                callers.insight().insight() != null,
                "keepMinutes",
                callers.insight().keep().toMinutes()));
        return view;
    }

    Map<String, Object> rules(PageViews.Query query) {
        Ranking ranking = Ranking.of(callers.insight(), query.window());
        String filter = Objects.requireNonNullElse(query.filter(), "").strip().toLowerCase(Locale.ROOT);
        List<Ranking.Ranked> matching = ranking.rules().stream()
                .filter(each -> each.name().toLowerCase(Locale.ROOT).contains(filter))
                .toList();
        int from = (int) Math.min(matching.size(), query.next() == null ? 0 : numberOf("next", query.next()));
        int to = Math.min(matching.size(), from + RULES_SHOWN);
        AllRules.Counts all = ranking.rules().stream()
                .map(Ranking.Ranked::counts)
                .reduce(AllRules.Counts.NONE, AllRules.Counts::plus);
        AllRules traffic = ranking.traffic();
        List<String> notes = ranking.notes();
        if (traffic != null && operations().admin().changes().hasEarlierNodes()) {
            notes.add(
                    "Nodes of the first release are running. Their traffic is missing here, and shows under each rule.");
        }
        Map<String, Object> view = view(all);
        view.putAll(Views.of(
                "count", ranking.rules().size(),
                "blocked", ranking.blocked(),
                "refusing",
                        ranking.rules().stream()
                                .filter(each -> each.counts().refused() > 0)
                                .count(),
                "matching", matching.size(),
                "first", from,
                "next", to < matching.size() ? to : null,
                "rules",
                        matching.subList(from, to).stream()
                                .map(each -> view(each, traffic))
                                .toList(),
                "notes", notes));
        if (traffic != null) {
            view.put("step", Text.spell(traffic.step()));
            view.put(
                    "series",
                    InsightOperations.series(traffic.seriesOf(ranking.withTraffic().stream()
                            .map(Ranking.Ranked::name)
                            .toList())));
        }
        return view;
    }

    static long numberOf(String field, String text) {
        if (!text.matches("\\d{1,15}")) {
            throw new InvalidSettingException(
                    field + ": " + Text.quote(text) + " is no whole number.", "Check the page's address.");
        }
        return Long.parseLong(text);
    }

    private static Map<String, Object> view(AllRules.Counts counts) {
        return Views.of("allowed", counts.allowed(), "refused", counts.refused(), "hasShadow", counts.hasShadow());
    }

    private Map<String, Object> view(Ranking.Ranked ranked, @Nullable AllRules traffic) {
        Map<String, Object> view =
                RuleView.summaryOf(ranked.active(), operations().rulebook());
        view.putAll(view(ranked.counts()));
        if (traffic != null) {
            view.put("series", InsightOperations.series(traffic.seriesOf(List.of(ranked.name()))));
        }
        return view;
    }

    private record Seen(String rule, Window.TopCaller caller) {}

    Map<String, Object> heaviestCallers(@Nullable String length) {
        if (callers.insight().insight() == null) {
            return Views.of(
                    "mostRefused",
                    operations().refused().top(CALLERS_SHOWN).stream()
                            .map(Views::offender)
                            .toList());
        }
        List<Ranking.Ranked> busy = Ranking.of(callers.insight(), length).withTraffic();
        List<String> read = Stream.concat(
                        busy.stream().limit(RULES_READ_FOR_CALLERS / 2),
                        busy.stream()
                                .sorted(Comparator.comparingLong(
                                        each -> -each.counts().requests())))
                .map(Ranking.Ranked::name)
                .distinct()
                .limit(RULES_READ_FOR_CALLERS)
                .toList();
        Set<String> notes = new LinkedHashSet<>();
        Map<String, List<Seen>> byCaller = new TreeMap<>();
        boolean isExact = read.size() == busy.size();
        for (String rule : read) {
            Window window = callers.insight().window(rule, length);
            notes.addAll(InsightOperations.notesOn(window));
            isExact &= addTop(byCaller, rule, window);
        }
        isExact &= addTop(
                byCaller, "refused by a block", requireNonNull(callers.insight().blocks(length)));
        byCaller.remove("global");
        if (read.size() < busy.size()) {
            notes.add("These are from " + read.size() + " of " + busy.size()
                    + " rules with traffic: those that refuse most, and the busiest.");
        }
        return Views.of(
                "callers",
                byCaller.values().stream()
                        .sorted(Comparator.comparingLong(seen -> -allowedOf(seen) - refusedOf(seen)))
                        .limit(CALLERS_SHOWN)
                        .map(seen -> Views.of(
                                "caller", seen.get(0).caller().caller(),
                                "rules", seen.stream().map(Seen::rule).toList(),
                                "allowed", allowedOf(seen),
                                "refused", refusedOf(seen)))
                        .toList(),
                "isExact",
                isExact,
                "notes",
                List.copyOf(notes));
    }

    /** Gives whether these are all of the window's callers, with exact counts. */
    private static boolean addTop(Map<String, List<Seen>> byCaller, String rule, Window window) {
        List<Window.TopCaller> top = window.top(Window.Order.REQUESTS, CALLERS_READ_OF_A_RULE);
        top.forEach(each -> byCaller.computeIfAbsent(each.caller(), same -> new ArrayList<>())
                .add(new Seen(rule, each)));
        return top.size() < CALLERS_READ_OF_A_RULE && top.stream().allMatch(each -> each.error() == 0);
    }

    private static long allowedOf(List<Seen> seen) {
        return seen.stream().mapToLong(each -> each.caller().allowed()).sum();
    }

    private static long refusedOf(List<Seen> seen) {
        return seen.stream().mapToLong(each -> each.caller().refused()).sum();
    }

    /** A few blocks and exemptions, in the order of their digests, after the given one. */
    Map<String, Object> entries(@Nullable String after) {
        AccessList list = operations().claims().accessList();
        List<String> digests = callers.digestsAfter(after, ENTRIES_SHOWN);
        List<String> page = digests.subList(0, Math.min(digests.size(), ENTRIES_SHOWN));
        return Views.of(
                "blocks", list.table(AccessEntry.Action.BLOCK).size(),
                "exemptions", list.table(AccessEntry.Action.EXEMPT).size(),
                "entries", callers.views(page),
                "next", page.size() < digests.size() ? page.get(page.size() - 1) : null);
    }
}
