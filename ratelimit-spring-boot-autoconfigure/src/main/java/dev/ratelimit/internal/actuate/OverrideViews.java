package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.caller.Reveal;
import dev.ratelimit.internal.changes.Changes;
import dev.ratelimit.internal.changes.Note;
import dev.ratelimit.internal.changes.Replica;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.CallerOverride;
import dev.ratelimit.internal.rulebook.CallerTable;
import dev.ratelimit.internal.rulebook.RuleChange;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;

/** Shows the overrides in one answer. It lists a bounded number of callers, since the note on each is read from the store. */
final class OverrideViews {

    private static final int MAX_CALLERS = 1_000;

    private final Changes changes;
    private final Replica replica;
    private int room = MAX_CALLERS;

    OverrideViews(Changes changes) {
        this.changes = changes;
        this.replica = changes.replica();
    }

    Map<String, Object> addedTo(Map<String, Object> view, String rule) {
        List<Map<String, Object>> overrides = new ArrayList<>();
        RuleChange change = replica.rules().get(rule);
        Map<String, RuleChange.Setting> settings = change == null ? Map.of() : change.inForceAt(replica.nowMicros());
        Stream.of(settings.get(RuleChange.LIMIT), settings.get(RuleChange.MODE))
                .filter(Objects::nonNull)
                .forEach(
                        own -> overrides.add(view(Views.of(own.name(), own.text()), own.endsAtMicros(), own.reason())));
        view.put("overrides", overrides);
        CallerTable<CallerOverride> table = replica.overrides().get(rule);
        if (table != null) {
            List<String> digests = table.digestsAfter("", room);
            overrides.addAll(ofCallers(rule, digests));
            room -= digests.size();
            if (room == 0 && table.size() > digests.size()) {
                view.put("moreOverrides", table.size() - digests.size());
            }
        }
        return view;
    }

    /** Shows those of the callers who have one. */
    List<Map<String, Object>> ofCallers(String rule, List<String> digests) {
        Map<String, CallerTable.Item<CallerOverride>> items = new LinkedHashMap<>();
        digests.forEach(digest -> items.compute(digest, (same, none) -> changes.overrideOf(rule, digest)));
        Map<String, Note> notes = changes.notesOn(rule, List.copyOf(items.keySet()));
        ActiveRule active = replica.rulebook().find(rule);
        List<Map<String, Object>> views = new ArrayList<>();
        items.forEach((digest, item) -> {
            Note note = notes.getOrDefault(digest, Note.NONE);
            CallerOverride own = item.value();
            Map<String, Object> view =
                    Views.of(RuleChange.LIMIT, own.limit(), "caller", Reveal.spell(note.name(), digest));
            if (active != null) {
                own.whyIgnored(active.rule()).ifPresent(why -> view.put("ignored", why));
                if (own.isOnlyForMissingKey(active.rule())) {
                    view.put("note", "It applies only to requests that have no value for the rule's key.");
                }
            }
            views.add(view(view, item.endsAtMicros(), note.reason()));
        });
        return views;
    }

    private Map<String, Object> view(Map<String, Object> view, long endsAtMicros, String reason) {
        view.put("expiresIn", Views.expiresIn(replica.timeLeft(endsAtMicros)));
        if (!reason.isEmpty()) {
            view.put("reason", reason);
        }
        return view;
    }
}
