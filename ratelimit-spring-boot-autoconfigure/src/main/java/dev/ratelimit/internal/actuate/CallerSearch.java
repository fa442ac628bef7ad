package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.billing.BilledRule;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Reveal;
import dev.ratelimit.internal.insight.Window;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rulebook.AccessEntry;
import dev.ratelimit.internal.rulebook.AccessList;
import dev.ratelimit.internal.rulebook.ActiveRule;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One search for a caller by a name as people say it. The text may be the value of any key source, so each is tried, and
 * those under which something is known are shown. The answer says what was not searched.
 */
final class CallerSearch {
    private static final int MAX_SOURCES = 32;
    private static final int MAX_RULES = 100;
    // Each of these reads all of a rule's summaries.
    private static final int MAX_WINDOWS = 30;
    private static final int MAX_NAMED_RULES = 8;
    private static final Set<KeySource.Type> NOT_NAMES =
            Set.of(KeySource.Type.IP, KeySource.Type.GLOBAL, KeySource.Type.METHOD, KeySource.Type.ROUTE);

    /** One reading of the text, with what has been found under it. */
    private record Candidate(
            String name, AccessTargets.Target target, List<Map<String, Object>> rules, List<String> unused) {}

    private final CallerOperations callers;
    private final BillingOperations billing;
    private final PageViews.Query query;
    private final Admin admin;
    private final Set<String> notes = new LinkedHashSet<>();
    private final Set<String> plans = new TreeSet<>();
    private final List<Candidate> candidates = new ArrayList<>();
    private final List<Map<String, Object>> otherKeys = new ArrayList<>();
    /** Whether the text says its source, which the first candidate then has. */
    private boolean isExact;

    CallerSearch(CallerOperations callers, BillingOperations billing, PageViews.Query query) {
        this.callers = callers;
        this.billing = billing;
        this.query = query;
        this.admin = callers.operations().admin();
    }

    Map<String, Object> answer() {
        readCandidates(query.callerName().strip());
        Ranking ranking = Ranking.of(callers.insight(), query.window());
        notes.addAll(ranking.notes());
        List<Ranking.Ranked> rules = ranking.rules().stream()
                .sorted(Comparator.comparing(
                        each -> !BilledRule.isBilled(each.active().rule()) && !hasOverride(each.name())))
                .limit(MAX_RULES)
                .toList();
        // Also rules that seem idle, since the ranking lacks what nodes of the first release have counted.
        Set<String> read = ranking.rules().stream()
                .limit(ranking.traffic() == null ? 0 : MAX_WINDOWS)
                .map(Ranking.Ranked::name)
                .collect(Collectors.toSet());
        for (Ranking.Ranked rule : rules) {
            search(rule, read.contains(rule.name()) ? callers.insight().window(rule.name(), query.window()) : null);
        }
        if (rules.size() < ranking.rules().size()) {
            notes.add("Only " + rules.size() + " of " + ranking.rules().size()
                    + " rules were searched. Billed rules and those that refuse most came first.");
        }
        if (ranking.traffic() != null && ranking.withTraffic().size() > MAX_WINDOWS) {
            notes.add("Past refusals were searched under the " + MAX_WINDOWS + " rules that refuse most.");
        }
        if (admin.targets().isWiderThanAKey(candidates.get(0).target())) {
            notes.add("Rules count each address by itself, so a range shows only its blocks, what they refused,"
                    + " and its exemptions. To see quotas and other refusals, search for one address.");
        }
        List<Map<String, Object>> found = new ArrayList<>();
        List<Map<String, Object>> named = new ArrayList<>();
        List<String> others = new ArrayList<>();
        Window blocks = callers.insight().blocks(query.window());
        for (Candidate each : candidates) {
            String digest = each.target().caller().digest();
            List<Map<String, Object>> blocked =
                    blocks == null ? List.of() : RefusalViews.byReason(blocks, Set.of(digest));
            if (blocks != null && (isNamed(each) || !blocked.isEmpty())) {
                notes.addAll(RefusalViews.notesOn(null, blocks, digest));
            }
            List<Map<String, Object>> entries = entriesOf(each.target());
            Map<String, Object> view =
                    Views.of("caller", each.name(), "entries", entries, "rules", each.rules(), "unused", each.unused());
            view.put("blocked", blocked);
            if (!entries.isEmpty() || !each.rules().isEmpty() || !blocked.isEmpty()) {
                found.add(view);
            } else if (isNamed(each)) {
                named.add(view);
            } else if (!isExact && (!each.unused().isEmpty() || each.name().matches("(?s)(user|key)=.*"))) {
                others.add(each.name());
            }
        }
        // Last, so that a ban on a user's login name is not hidden below "nothing found" for the user.
        found.addAll(named);
        return Views.of(
                "callers",
                found,
                "blocked",
                ranking.blocked(),
                "lacksStore",
                notes.contains(CallerUnderRule.STORE_IS_AWAY),
                "others",
                others,
                "plans",
                plans,
                "otherKeys",
                otherKeys.subList(0, Math.min(otherKeys.size(), MAX_NAMED_RULES)),
                "notes",
                List.copyOf(notes));
    }

    private boolean isNamed(Candidate candidate) {
        return isExact && candidate.name().equals(candidates.get(0).name());
    }

    private void readCandidates(String text) {
        if (text.isEmpty()) {
            throw new InvalidSettingException("There is nobody to look for.", "Type a name, an address or a customer.");
        }
        String exact = admin.targets().isAddress().test(text.split("/", 2)[0]) ? "ip=" + text : text;
        isExact = beginsWithASource(exact);
        String value = text;
        if (isExact) {
            AccessTargets.Target target = admin.targets().read(exact, false);
            List<Caller.Value> parts = target.caller().parts();
            candidates.add(new Candidate(spell(target.caller()), target, new ArrayList<>(), new ArrayList<>()));
            if (parts.size() != 1
                    || parts.get(0).text().isEmpty()
                    || target.shape().prefixBits() > 0) {
                return;
            }
            value = exact.split("=", 2)[1];
        }
        List<String> sources = Stream.concat(Stream.of(KeySource.USER), admin.rulebook().keySources().stream())
                .filter(source -> !NOT_NAMES.contains(source.type()))
                .map(KeySource::tag)
                .distinct()
                .toList();
        if (sources.size() > MAX_SOURCES) {
            notes.add("Only " + MAX_SOURCES + " of " + sources.size()
                    + " key sources were tried. For another, type SOURCE=VALUE.");
        }
        for (String source : Stream.concat(sources.stream().limit(MAX_SOURCES), Stream.of(Caller.Value.GIVEN))
                .toList()) {
            AccessTargets.Target target = admin.targets().read(source + "=" + value, false);
            if (candidates.stream().noneMatch(each -> each.target().caller().equals(target.caller()))) {
                candidates.add(new Candidate(spell(target.caller()), target, new ArrayList<>(), new ArrayList<>()));
            }
        }
    }

    /** The operator has typed the values, so they are no secret in this answer. */
    private static String spell(Caller caller) {
        return caller.parts().isEmpty()
                ? Reveal.spell(null, caller.digest())
                : caller.parts().stream()
                        .map(part -> part.text().isEmpty() ? part.source() : part.source() + "=" + part.text())
                        .collect(Collectors.joining("&"));
    }

    /** A name may itself have an equals sign, as one in Base64 does. */
    private static boolean beginsWithASource(String text) {
        String[] sides = text.split("=", 2);
        try {
            return text.equals("global")
                    || (sides.length == 2
                            && (List.of("digest", Caller.Value.GIVEN).contains(sides[0].strip())
                                    || KeySource.parse(sides[0].strip()).type() != KeySource.Type.GLOBAL));
        } catch (InvalidSettingException noSource) {
            return false;
        }
    }

    private boolean hasOverride(String rule) {
        return candidates.stream()
                .anyMatch(each ->
                        admin.changes().overrideOf(rule, each.target().caller().digest()) != null);
    }

    private void search(Ranking.Ranked ranked, @Nullable Window window) {
        ActiveRule active = ranked.active();
        List<List<List<KeySource>>> keys = admin.rulebook().keysOf(active.rule());
        // Two candidates may be one caller under this rule, as a billed customer and their key from code are.
        Set<Caller> tried = new HashSet<>();
        boolean isCovered = false;
        for (Candidate each : candidates) {
            Caller caller = admin.names().read(each.name(), active.rule(), keys);
            if (!tried.add(caller)) {
                continue;
            }
            CallerUnderRule under = new CallerUnderRule(callers, billing, active, keys, caller, window, notes);
            Map<String, Object> view = under.view(query.plan(), isNamed(each));
            if (view != null) {
                each.rules().add(view);
            } else if (under.isWholeKey()) {
                each.unused().add(ranked.name());
            }
            if (under.isWholeKey() && !BilledRule.isBilled(active.rule())) {
                plans.addAll(active.plans().keySet());
            }
            isCovered |= view != null || (under.isWholeKey() && !admin.targets().isWiderThanAKey(each.target()));
        }
        if (!isCovered && ranked.counts().refused() > 0) {
            otherKeys.add(Views.of("rule", ranked.name(), "key", RuleView.keysOf(active.rule(), admin.rulebook())));
        }
    }

    /** Their own block and exemption, and that of a range which holds their address. */
    private List<Map<String, Object>> entriesOf(AccessTargets.Target target) {
        Caller caller = target.caller();
        List<Map<String, Object>> entries = new ArrayList<>();
        for (AccessEntry.Action action : AccessEntry.Action.values()) {
            callers.views(action, List.of(caller.digest())).forEach(view -> {
                view.put("caller", spell(caller));
                entries.add(view);
            });
        }
        AccessList list = admin.changes().replica().accessList();
        Set<String> shown = new HashSet<>(Set.of(caller.digest()));
        for (AccessEntry holding : Stream.of(
                        list.find(target.asContext(), true, List.of(caller)), list.findRange(target.asContext()))
                .filter(Objects::nonNull)
                .filter(entry -> shown.add(entry.caller().digest()))
                .toList()) {
            String digest = holding.caller().digest();
            for (Map<String, Object> view : callers.views(holding.action(), List.of(digest))) {
                candidates.stream()
                        .filter(each -> each.target().caller().digest().equals(digest))
                        .forEach(typed -> view.put("caller", typed.name()));
                entries.add(view);
            }
        }
        return entries;
    }
}
