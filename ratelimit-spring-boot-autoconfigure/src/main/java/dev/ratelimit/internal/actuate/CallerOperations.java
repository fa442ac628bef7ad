package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Reveal;
import dev.ratelimit.internal.insight.Window;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rulebook.AccessEntry;
import dev.ratelimit.internal.rulebook.AccessList;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.Note;
import dev.ratelimit.internal.store.FoundCaller;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Shows one caller under all rules, with their quotas and past refusals, and blocks or exempts them. */
public record CallerOperations(
        Operations operations, InsightOperations insight, AccessList accessList, AccessTargets targets, Reveal reveal) {

    private static final int MAX_RULES = 200;
    private static final int MAX_NAMED_RULES = 10;

    private Map<String, Object> view(AccessEntry entry) {
        return Views.of(
                "caller", Reveal.spell(entry.note().name(), entry.digest()),
                "action", Text.spell(entry.action()),
                "reason", entry.note().reason(),
                "expiresIn", Views.expiresIn(operations.overrides().timeLeft(entry.endsAtMicros())));
    }

    Map<String, Object> list() {
        return Map.of(
                "callers",
                accessList.all().stream()
                        .sorted(Comparator.comparing(
                                        (AccessEntry entry) -> entry.note().name())
                                .thenComparing(AccessEntry::digest)
                                .thenComparing(AccessEntry::action))
                        .map(this::view)
                        .toList());
    }

    Map<String, Object> lookUp(String name, @Nullable String plan, @Nullable String length) {
        AccessTargets.Target target = targets.read(name, false);
        insight.length(length);
        Set<String> notes = new LinkedHashSet<>();
        Map<String, Map<String, Object>> rules = new LinkedHashMap<>();
        List<Map<String, Object>> refusals = new ArrayList<>();
        Map<ActiveRule, Caller> fitting = fitting(name);
        // A block shows under rules of any key.
        List<ActiveRule> asked = Stream.concat(
                        fitting.keySet().stream(),
                        operations.rulebook().all().stream().filter(rule -> !fitting.containsKey(rule)))
                .limit(MAX_RULES)
                .toList();
        for (ActiveRule rule : asked) {
            String ruleName = rule.rule().name();
            Caller caller = fitting.getOrDefault(rule, target.caller());
            Window window = insight.insight() == null ? null : insight.window(ruleName, length);
            if (window != null) {
                noteIf(
                        rule.rule().dividedBy() != null
                                && !window.refusalsOf(caller.digest()).isEmpty(),
                        notes,
                        "Rule '" + ruleName
                                + "' is shared, so it refuses a caller who is over their share while it is busy.");
                notes.addAll(InsightOperations.notesOn(window));
                withThoseOfThePart(rule, caller).forEach(each -> addRefusals(ruleName, window, each, refusals, notes));
            }
            if (fitting.containsKey(rule) && !rule.rule().isAdaptive()) {
                String assumed = plan != null || window == null ? plan : window.planOf(caller.digest());
                standing(rule, name, caller, assumed, notes).ifPresent(view -> rules.put(ruleName, view));
            }
        }
        AccessEntry entry = accessList.find(
                target.asContext(), true, List.of(target.caller().digest()));
        if (entry != null && entry.action() == AccessEntry.Action.BLOCK) {
            rules.values().forEach(view -> view.put("allowed", false));
            notes.add("A block's refusals stand under the caller whom each rule counts. See top with by=refused.");
        }
        refusals.sort(Comparator.comparing((Map<String, Object> each) -> String.valueOf(each.get("minute")))
                .reversed());
        noteIf(insight.insight() == null, notes, "Refusals are known only with ratelimit.insight.enabled=true.");
        noteIf(fitting.isEmpty(), notes, "No rule counts by this, though a block or an exemption can.");
        noteIf(
                operations.rulebook().all().size() > MAX_RULES,
                notes,
                "This covers " + MAX_RULES + " of the rules, and first those that fit.");

        return Views.of(
                "caller",
                Reveal.spell(
                        reveal.nameOf(target.caller().parts()), target.caller().digest()),
                "order",
                entry == null ? null : view(entry),
                "rules",
                rules,
                "refusals",
                refusals,
                "notes",
                List.copyOf(notes));
    }

    private Stream<Caller> withThoseOfThePart(ActiveRule rule, Caller caller) {
        try {
            return Stream.concat(
                    Stream.of(caller),
                    operations.resets().callersWith(rule, caller).stream()
                            .map(FoundCaller::caller)
                            .distinct()
                            .limit(PartLookUp.MAX_SHOWN));
        } catch (StoreUnavailableException e) {
            // The answer's notes say that the store is away.
            return Stream.of(caller);
        }
    }

    private static void noteIf(boolean holds, Collection<String> notes, String note) {
        if (holds) {
            notes.add(note);
        }
    }

    private Map<ActiveRule, Caller> fitting(String name) {
        Map<ActiveRule, Caller> fitting = new LinkedHashMap<>();
        for (ActiveRule rule : operations.rulebook().all()) {
            if (fitting.size() == MAX_RULES) {
                break;
            }
            try {
                fitting.put(rule, operations.callerOrPartOf(name, rule.rule()));
            } catch (InvalidSettingException e) {
                // The name is known to be well formed, so this rule merely has another key.
            }
        }
        return fitting;
    }

    private static void addRefusals(
            String rule, Window window, Caller caller, List<Map<String, Object>> refusals, Set<String> notes) {
        window.refusalsOf(caller.digest())
                .forEach(each -> refusals.add(Views.of(
                        "minute",
                                Instant.EPOCH
                                        .plus(each.minute(), ChronoUnit.MINUTES)
                                        .toString(),
                        "rule", rule,
                        "reason", Text.spell(each.reason()),
                        "count", each.count())));
        long missed = window.missedRefusalsOf(caller.digest());
        noteIf(
                missed > 0,
                notes,
                "Rule '" + rule + "' refused so many callers that up to " + missed
                        + " refusals of this one may be missing.");
    }

    /** The caller's quotas and overrides under one rule. It is empty if the store is unavailable. */
    private Optional<Map<String, Object>> standing(
            ActiveRule rule, String name, Caller caller, @Nullable String plan, Set<String> notes) {
        try {
            Map<String, Object> view = operations.standing(rule.rule().name(), name, plan);
            view.keySet().removeAll(List.of("caller", "notes"));
            view.putAll(Views.of(
                    "plan",
                    plan != null && rule.plans().containsKey(plan.toLowerCase(Locale.ROOT)) ? plan : null,
                    "overrides",
                    Views.overrides(
                            rule.rule(),
                            operations.overrides(),
                            operations.overrides().items().stream()
                                    .filter(item -> caller.digest().equals(item.caller()))
                                    .toList())));
            return Optional.of(view);
        } catch (StoreUnavailableException e) {
            notes.add("The store is unavailable, so some quotas are missing.");
            return Optional.empty();
        }
    }

    Map<String, Object> blockOrExempt(String name, @Nullable String action, Change change) {
        AccessEntry.Action chosen = Answers.choice("action", action, AccessEntry.Action.class);
        AccessTargets.Target target = targets.read(name, true);
        if (chosen == AccessEntry.Action.EXEMPT
                && target.shape().sources().stream().anyMatch(source -> source.type() == KeySource.Type.LOGIN_NAME)) {
            throw new InvalidSettingException(
                    "caller: Anyone can type a login name, and no exemption lifts a login rule.",
                    "Exempt user=NAME. To let them try again, reset their usage under the login rule.");
        }
        String digest = target.caller().digest();
        String revealed = reveal.nameOf(target.caller().parts());
        AccessEntry longer = operations
                .overrides()
                .put(
                        new AccessEntry(
                                digest,
                                chosen,
                                target.shape(),
                                new Note(Objects.toString(revealed, ""), change.reason()),
                                null),
                        change.lifetime());
        if (longer != null) {
            Map<String, Object> view = view(longer);
            view.put("notes", List.of("An earlier order lasts longer, and stands. To shorten it, lift it first."));
            return view;
        }
        change.log(
                Change.caller(revealed, digest),
                (chosen == AccessEntry.Action.BLOCK ? "blocked them" : "exempted them") + change.length());
        return Views.of(
                "caller",
                Reveal.spell(revealed, digest),
                "action",
                Text.spell(chosen),
                "reason",
                change.reason(),
                "expiresIn",
                Views.expiresIn(change.lifetime()),
                "notes",
                notesOn(chosen, target));
    }

    private List<String> notesOn(AccessEntry.Action chosen, AccessTargets.Target target) {
        List<String> early = operations.rulebook().configured().values().stream()
                .filter(rule -> !rule.httpMatch().isEmpty() && !rule.runsAfterSecurity() && !rule.limitsGuesses())
                .map(Rule::name)
                .limit(MAX_NAMED_RULES)
                .toList();
        List<String> guards = operations.rulebook().configured().values().stream()
                .filter(Rule::limitsGuesses)
                .map(Rule::name)
                .limit(MAX_NAMED_RULES)
                .toList();
        List<String> notes = new ArrayList<>();
        AccessEntry holding = accessList.find(
                target.asContext(), true, List.of(target.caller().digest()));
        noteIf(
                chosen == AccessEntry.Action.EXEMPT && holding != null && holding.action() == AccessEntry.Action.BLOCK,
                notes,
                "They are also blocked, and the block wins until it ends or is lifted.");
        noteIf(
                chosen == AccessEntry.Action.EXEMPT && !guards.isEmpty(),
                notes,
                "Rules against guessing still apply: " + guards + ".");
        noteIf(
                chosen == AccessEntry.Action.EXEMPT && target.shape().needsSecurity() && !early.isEmpty(),
                notes,
                "Rules that run before the login can't know this caller, and still apply: " + early
                        + ". For those, exempt their address.");
        for (KeySource source : target.shape().sources()) {
            noteIf(
                    !source.name().isEmpty()
                            && operations.rulebook().configured().values().stream()
                                    .flatMap(rule -> rule.allKeyParts().stream())
                                    .flatMap(part -> part.sources().stream())
                                    .noneMatch(own -> own.tag().equals(source.tag())),
                    notes,
                    "No rule's key has " + source.tag() + ". The order holds all the same, so check its spelling.");
        }
        noteIf(
                target.shape().prefixBits() > 0,
                notes,
                "It holds for every address in "
                        + target.caller().parts().stream()
                                .map(Caller.Value::text)
                                .findFirst()
                                .orElse("the range") + ".");
        return notes;
    }

    Map<String, Object> lift(String name, @Nullable String action, Change change) {
        Caller caller = targets.read(name, false).caller();
        AccessEntry.Action chosen = action == null ? null : Answers.choice("action", action, AccessEntry.Action.class);
        boolean existed = operations.overrides().removeAccessEntry(caller.digest(), chosen);
        String what =
                chosen == null ? "block or exemption" : chosen == AccessEntry.Action.BLOCK ? "block" : "exemption";
        change.log(Change.caller(reveal.nameOf(caller.parts()), caller.digest()), "lifted their " + what);
        return Map.of("notes", existed ? List.of() : List.of("There was no " + what + " of just this caller."));
    }
}
