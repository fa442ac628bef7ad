package dev.ratelimit.testing;

import dev.ratelimit.internal.background.Activity;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.changes.Changes;
import dev.ratelimit.internal.changes.Erasure;
import dev.ratelimit.internal.changes.Note;
import dev.ratelimit.internal.changes.Replica;
import dev.ratelimit.internal.changes.RuleHistory;
import dev.ratelimit.internal.rulebook.AccessEntry;
import dev.ratelimit.internal.rulebook.AccessList;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.BudgetSelector;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.ChangeHost;
import dev.ratelimit.internal.store.ChangeStore;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.OverrideStore;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.function.IntSupplier;
import org.jspecify.annotations.Nullable;

/** A node's rules and its copy of the changes, with no engine. */
public final class ChangingNode {

    public static final Callers CALLERS = new Callers("test");
    public static final int CAPACITY = 5_000;

    private final Rulebook rulebook;
    private final Claims claims;
    private final Changes changes;

    /** {@code yaml} is as for {@link TestRules}. The test says when the node hears of a change. */
    public ChangingNode(String yaml, ChangeStore store, IntSupplier earlierNodes, MicroClock clock) {
        this(yaml, hostOf(store, earlierNodes), clock);
        // Closed, it has no thread that polls by itself.
        changes.close();
        changes.start();
    }

    /** A node whose changes are not yet started. */
    public ChangingNode(String yaml, ChangeHost host, MicroClock clock) {
        this.rulebook = TestRules.read(yaml);
        AccessList accessList = new AccessList(rulebook, CALLERS, (address, bits) -> address, clock, clock);
        BudgetSelector budgets = new BudgetSelector(null, () -> null, clock, rulebook.warnings());
        this.claims = new Claims(CALLERS, budgets, List.of(), accessList, null, new Activity());
        this.changes = new Changes(host, new Replica(rulebook, accessList, clock, clock), CAPACITY);
    }

    private static ChangeHost hostOf(ChangeStore store, IntSupplier earlierNodes) {
        OverrideStore formatOne = store instanceof OverrideStore own ? own : null;
        return new ChangeHost(store, formatOne, () -> beat(store, formatOne), earlierNodes);
    }

    private static ChangeHost.Versions beat(ChangeStore store, @Nullable OverrideStore formatOne) {
        return new ChangeHost.Versions(
                store.read(List.of(ChangeStore.HEAD), ChangeStore.Range.NONE)
                        .values()
                        .getOrDefault(ChangeStore.HEAD, ""),
                formatOne == null ? "" : formatOne.readOverrides().version());
    }

    public static Caller caller(String key) {
        return CALLERS.of(Callers.given(key));
    }

    public Changes changes() {
        return changes;
    }

    public Rulebook rulebook() {
        return rulebook;
    }

    /** As after a heartbeat. */
    public ChangingNode poll() {
        changes.poll();
        return this;
    }

    public Set<String> list(AccessEntry.Action action, @Nullable Duration lifetime, List<String> keys) {
        return changes.list(
                action,
                keys.stream()
                        .map(key -> new Changes.Listed(
                                caller(key), AccessEntry.Shape.UNKNOWN, new Note("key=" + key, "why", "op")))
                        .toList(),
                lifetime);
    }

    public void block(String... keys) {
        list(AccessEntry.Action.BLOCK, null, List.of(keys));
    }

    public void forget(String key) {
        Erasure erasure = new Erasure(List.of(caller(key)), rulebook.source());
        changes.erase(erasure, changes.entriesFor(erasure));
    }

    /** Returns the rule's version. */
    public long set(String rule, String setting, @Nullable String value, @Nullable Duration lifetime) {
        return change(rule, edit(setting, value, lifetime), null);
    }

    public static RuleHistory.Edit edit(String setting, @Nullable String value, @Nullable Duration lifetime) {
        return RuleHistory.Edit.of(Collections.singletonMap(setting, value == null ? null : List.of(value)), lifetime);
    }

    public long change(String rule, RuleHistory.Edit edit, @Nullable Long version) {
        return changes.changeRule(rule, edit, version, new Note("", "", "op"), false)
                .versions()
                .latest()
                .version();
    }

    /** What a call by this key meets: {@code blocked}, {@code exempt}, {@code no rule}, or a limit's count. */
    public String meets(String rule, String key) {
        ActiveRule active = rulebook.find(rule);
        Claim claim = active == null ? null : claims.of(active, new CallerContext() {}, new StatedCall(key, 1, null));
        if (claim == null) {
            return "no rule";
        }
        if (!claim.isEnforced()) {
            return "exempt";
        }
        long count = claim.budget().limits().get(0).limit().count();
        return count == 0 ? "blocked" : Long.toString(count);
    }
}
