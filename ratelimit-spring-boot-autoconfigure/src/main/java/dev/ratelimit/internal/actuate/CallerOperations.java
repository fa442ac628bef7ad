package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.billing.BilledRule;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Reveal;
import dev.ratelimit.internal.changes.Note;
import dev.ratelimit.internal.insight.Window;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rulebook.AccessEntry;
import dev.ratelimit.internal.rulebook.AccessList;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.CallerTable;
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
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.CollectionUtils;

/** Shows one caller under all rules, with their quotas and past refusals, and blocks or exempts them. */
public record CallerOperations(Operations operations, InsightOperations insight) {

    private static final int MAX_RULES = 200;
    private static final int MAX_NAMED_RULES = 10;
    private static final int CALLERS_PER_PAGE = 1_000;

    private Admin admin() {
        return operations.admin();
    }

    private AccessList accessList() {
        return admin().changes().replica().accessList();
    }

    /** The blocks and the exemptions of these callers. */
    List<Map<String, Object>> views(List<String> digests) {
        return Stream.of(AccessEntry.Action.values())
                .flatMap(action -> views(action, digests).stream())
                .toList();
    }

    /** Shows those of the callers who have such an entry. */
    List<Map<String, Object>> views(AccessEntry.Action action, List<String> digests) {
        CallerTable<AccessEntry.Shape> table = accessList().table(action);
        Map<String, Note> notes = admin().changes()
                .notesOn(
                        action,
                        digests.stream()
                                .filter(digest -> table.get(digest) != null)
                                .toList());
        List<Map<String, Object>> views = new ArrayList<>();
        for (String digest : digests) {
            CallerTable.Item<?> item = table.get(digest);
            Note note = notes.getOrDefault(digest, Note.NONE);
            if (item != null) {
                views.add(Views.of(
                        "caller", Reveal.spell(note.name(), digest),
                        "action", Text.spell(action),
                        "reason", note.reason(),
                        "expiresIn", Views.expiresIn(admin().changes().replica().timeLeft(item.endsAtMicros()))));
            }
        }
        return views;
    }

    private @Nullable Map<String, Object> view(AccessEntry.Action action, Caller caller) {
        return CollectionUtils.firstElement(views(action, List.of(caller.digest())));
    }

    /** The next digests that have a block or an exemption, in order. There are more than a page's if another page follows. */
    List<String> digestsAfter(@Nullable String after, int perPage) {
        return Stream.of(AccessEntry.Action.values())
                .flatMap(action ->
                        accessList().table(action).digestsAfter(Objects.toString(after, ""), perPage + 1).stream())
                .sorted()
                .distinct()
                .toList();
    }

    /** The pages follow the order of the digests, and each is sorted by name. */
    Map<String, Object> list(@Nullable String next) {
        if (next != null && !CallerNames.isDigest(next)) {
            throw new InvalidSettingException(
                    "next: " + Text.quote(next) + " names no page.",
                    "Give the next of the page before, or leave it out.");
        }
        List<String> digests = digestsAfter(next, CALLERS_PER_PAGE);
        List<String> page = digests.subList(0, Math.min(digests.size(), CALLERS_PER_PAGE));
        Map<String, Object> view = Views.of(
                "callers",
                views(page).stream()
                        .sorted(Comparator.comparing(each -> String.valueOf(each.get("caller"))))
                        .toList());
        if (page.size() < digests.size()) {
            view.put("next", page.get(page.size() - 1));
        }
        if (!admin().changes().hasReadTheStore()) {
            view.put(
                    "notes", List.of("This node has not reached the store yet, so it knows of no block or exemption."));
        }
        return view;
    }

    Map<String, Object> lookUp(String name, @Nullable String plan, @Nullable String length) {
        AccessTargets.Target target = admin().targets().read(name, false);
        insight.length(length);
        Set<String> notes = new LinkedHashSet<>();
        Map<String, Map<String, Object>> rules = new LinkedHashMap<>();
        List<Map<String, Object>> refusals = new ArrayList<>();
        Map<ActiveRule, Caller> fitting = fitting(name);
        // A shared rule lists its refusals by fair-by, which need not be its key.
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
        AccessEntry entry = accessList().find(target.asContext(), true, List.of(target.caller()));
        if (entry != null && entry.action() == AccessEntry.Action.BLOCK) {
            rules.values().forEach(view -> view.put("allowed", false));
        }
        Window blocks = insight.blocks(length);
        if (blocks != null) {
            addRefusals(null, blocks, target.caller(), refusals, notes);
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
                        admin().reveal().nameOf(target.caller().parts()),
                        target.caller().digest()),
                "order",
                entry == null ? null : view(entry.action(), entry.caller()),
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

    /** {@code rule} is null for the refusals of blocks. */
    private static void addRefusals(
            @Nullable String rule,
            Window window,
            Caller caller,
            List<Map<String, Object>> refusals,
            Set<String> notes) {
        window.refusalsOf(caller.digest())
                .forEach(each -> refusals.add(Views.of(
                        "minute",
                                Instant.EPOCH
                                        .plus(each.minute(), ChronoUnit.MINUTES)
                                        .toString(),
                        "rule", rule,
                        "reason", Text.spell(each.reason()),
                        "count", each.count())));
        notes.addAll(RefusalViews.notesOn(rule, window, caller.digest()));
    }

    /** The caller's quotas and overrides under one rule. It is empty if the store is unavailable. */
    private Optional<Map<String, Object>> standing(
            ActiveRule rule, String name, Caller caller, @Nullable String plan, Set<String> notes) {
        try {
            Map<String, Object> view = operations.standing(rule.rule().name(), name, plan);
            view.keySet().removeAll(List.of("caller", "notes"));
            view.putAll(Views.of(
                    "plan",
                    rule.listsPlan(plan) ? plan : null,
                    "overrides",
                    new OverrideViews(admin().changes()).ofCallers(rule.rule().name(), List.of(caller.digest()))));
            return Optional.of(view);
        } catch (StoreUnavailableException e) {
            notes.add("The store is unavailable, so some quotas are missing.");
            return Optional.empty();
        }
    }

    Map<String, Object> blockOrExempt(String name, @Nullable String action, Change change) {
        AccessEntry.Action chosen = Admin.actionOf(action);
        Admin.Listing listing = admin().list(chosen, List.of(name), change);
        AccessTargets.Target target = listing.targets().get(0);
        Map<String, Object> longer = listing.outlasted().isEmpty() ? null : view(chosen, target.caller());
        if (longer != null) {
            longer.put(
                    "notes",
                    List.of("Their present " + Admin.nounOf(chosen)
                            + " lasts longer, and stays. To shorten it, lift it first."));
            return longer;
        }
        Caller caller = target.caller();
        return listed(
                "caller",
                Reveal.spell(admin().reveal().nameOf(caller.parts()), caller.digest()),
                chosen,
                change,
                notesOn(chosen, target));
    }

    Map<String, Object> blockOrExempt(List<String> names, @Nullable String action, Change change) {
        AccessEntry.Action chosen = Admin.actionOf(action);
        Admin.Listing listing = admin().list(chosen, names, change);
        Set<String> notes = new LinkedHashSet<>();
        noteIf(
                !listing.outlasted().isEmpty(),
                notes,
                "For " + listing.outlasted().size() + " of them an earlier " + Admin.nounOf(chosen)
                        + " lasts longer, and stays.");

        listing.targets().stream()
                .map(AccessTargets.Target::shape)
                .distinct()
                .forEach(shape -> notes.addAll(notesOn(chosen, shape)));
        long count = listing.targets().stream()
                .map(AccessTargets.Target::caller)
                .distinct()
                .count();
        return listed("count", count, chosen, change, List.copyOf(notes));
    }

    private static Map<String, Object> listed(
            String field, Object whom, AccessEntry.Action action, Change change, List<String> notes) {
        return Views.of(
                field,
                whom,
                "action",
                Text.spell(action),
                "reason",
                change.reason(),
                "expiresIn",
                Views.expiresIn(change.lifetime()),
                "notes",
                notes);
    }

    List<String> notesOn(AccessEntry.Action chosen, AccessTargets.Target target) {
        List<String> notes = new ArrayList<>();
        AccessEntry holding = accessList().find(target.asContext(), true, List.of(target.caller()));
        noteIf(
                chosen == AccessEntry.Action.EXEMPT && holding != null && holding.action() == AccessEntry.Action.BLOCK,
                notes,
                "They are also blocked, and the block wins until it ends or is lifted.");
        notes.addAll(notesOn(chosen, target.shape()));
        noteIf(
                target.caller().source().equals(Caller.Value.GIVEN)
                        && operations.rulebook().configured().values().stream().anyMatch(BilledRule::isBilled),
                notes,
                "It also holds for a billed customer of this name.");
        noteIf(
                target.shape().prefixBits() > 0,
                notes,
                "It holds for every address in " + target.caller().text() + ".");
        return notes;
    }

    private List<String> notesOn(AccessEntry.Action chosen, AccessEntry.Shape shape) {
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
        noteIf(
                chosen == AccessEntry.Action.EXEMPT && !guards.isEmpty(),
                notes,
                "Rules against guessing still apply: " + String.join(", ", guards) + ".");
        noteIf(
                chosen == AccessEntry.Action.EXEMPT && shape.needsSecurity() && !early.isEmpty(),
                notes,
                "Rules that run before the login can't know this caller, and still apply: " + String.join(", ", early)
                        + ". For those, exempt their address.");
        for (KeySource source : shape.sources()) {
            noteIf(
                    !source.name().isEmpty()
                            && operations.rulebook().configured().values().stream()
                                    .flatMap(rule -> rule.allKeyParts().stream())
                                    .flatMap(part -> part.sources().stream())
                                    .noneMatch(own -> own.tag().equals(source.tag())),
                    notes,
                    "No rule's key has " + source.tag() + ". The " + Admin.nounOf(chosen)
                            + " applies all the same, but check the spelling.");
        }
        return notes;
    }

    Map<String, Object> forget(List<String> names, Change change) {
        Admin.Forgotten forgotten = admin().forget(names, change);
        return Views.of("action", "forget", "count", forgotten.callers(), "notes", forgotten.notes());
    }

    Map<String, Object> lift(String name, @Nullable String action, Change change) {
        AccessEntry.Action chosen = action == null ? null : Admin.actionOf(action);
        boolean existed = admin().lift(name, chosen, change);
        return Map.of(
                "notes",
                existed
                        ? List.of()
                        : List.of("There was no " + Admin.nounOf(chosen) + " of just this caller."
                                + (name.strip().contains(" ") ? " In a URL, write a + as %2B." : "")));
    }
}
