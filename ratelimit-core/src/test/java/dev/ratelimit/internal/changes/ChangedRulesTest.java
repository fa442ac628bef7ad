package dev.ratelimit.internal.changes;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.internal.memory.MemoryChanges;
import dev.ratelimit.internal.rule.FailurePolicy;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.CallerTable;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.time.MicroClock;
import dev.ratelimit.testing.ChangingNode;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.TestRules;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ChangedRulesTest {

    private static final String RULES = "api: {limit: 10/min}\nother: {limit: 20/min}";
    private static final Duration HOUR = Duration.ofHours(1);

    private final TestClock time = new TestClock();
    private final MemoryChanges store = new MemoryChanges(MicroClock.of(time));
    private final ChangingNode node = node(RULES);

    private ChangingNode node(String yaml) {
        return new ChangingNode(yaml, store, () -> 0, MicroClock.of(time));
    }

    private static void refuseBans(Map<String, Rule> rules) {
        if (rules.values().stream().anyMatch(rule -> !rule.ban().isZero())) {
            throw new InvalidSettingException("No bans here.", "Remove it.");
        }
    }

    @Test
    void aWrongChangeIsNamedAndNotStored() {
        node.rulebook().require("the test", ChangedRulesTest::refuseBans);

        assertThatThrownBy(() -> node.set("api", "cost", "11", null)).hasMessageContaining("rules.api.cost");
        assertThatThrownBy(() -> node.set("api", "ban", "1h", null)).hasMessageContaining("No bans here");
        assertThatThrownBy(() -> node.set("new", "cost", "2", null)).hasMessageContaining("rules.new.limit");
        assertThat(node.set("api", "cost", "2", null)).isOne();
    }

    @Test
    void aTimedChangeEndsAndTheStandingOneComesBack() {
        node.set("api", "limit", "50/min", null);
        node.set("api", "limit", "90/min", HOUR);
        node.set("new", "limit", "1/min", HOUR);
        assertThat(List.of(node.meets("api", "k"), node.meets("new", "k"))).containsExactly("90", "1");

        time.advance(HOUR);
        assertThat(List.of(node.poll().meets("api", "k"), node.meets("new", "k")))
                .containsExactly("50", "no rule");
        node.change("api", RuleHistory.Edit.restoring(2), null);
        assertThat(node.meets("api", "k")).isEqualTo("90");
        time.advance(HOUR);
        assertThat(node.poll().meets("api", "k")).isEqualTo("50");
    }

    @Test
    void aChangeThatWouldBeWrongOnceAnotherEndsIsRefused() {
        node.set("api", "limit", "90/min", HOUR);

        assertThatThrownBy(() -> node.set("api", "cost", "50", null))
                .hasMessageContainingAll("After the changes that end in PT1H", "rules.api.cost");
        assertThat(node.set("api", "cost", "50", HOUR)).isEqualTo(2);
    }

    @Test
    void aNodeThatCannotApplyAVersionKeepsItsLastGoodOne() {
        ChangingNode strict = node(RULES);
        strict.rulebook().require("the test", ChangedRulesTest::refuseBans);
        node.set("api", "limit", "50/min", null);
        strict.poll();
        node.set("api", "ban", "1h", null);
        node.set("api", "limit", "60/min", null);
        node.set("other", "limit", "70/min", null);

        assertThat(List.of(strict.poll().meets("api", "k"), strict.meets("other", "k")))
                .containsExactly("50", "70");
        assertThat(strict.changes().problem()).contains("Version 3 of rule 'api'", "runs version 1", "No bans here");
        node.set("api", "ban", null, null);
        assertThat(strict.poll().meets("api", "k")).isEqualTo("60");
        assertThat(strict.changes().problem()).isNull();
    }

    @Test
    void aTimedSettingOfTheLastGoodVersionStillEndsOnTime() {
        ChangingNode strict = node(RULES);
        strict.rulebook().require("the test", ChangedRulesTest::refuseBans);
        node.set("api", "limit", "0/min", HOUR);
        strict.poll();
        node.set("api", "ban", "1h", null);
        node.set("api", "limit", "60/min", null);
        assertThat(strict.poll().meets("api", "k")).isEqualTo("blocked");

        time.advance(HOUR);
        assertThat(strict.poll().meets("api", "k")).isEqualTo("10");
    }

    @Test
    void aDeployThatMakesAChangeWrongStillStartsAndNamesIt() {
        node.set("api", "cost", "8", null);
        node.set("other", "limit", "70/min", null);
        node.set("new", "limit", "1/min", null);
        node.set("new", "ban", "1h", null);

        ChangingNode deployed = node("api: {limit: 5/min}");
        deployed.rulebook().require("a bean that comes later", ChangedRulesTest::refuseBans);

        assertThat(Stream.of("api", "other", "new").map(rule -> deployed.meets(rule, "k")))
                .containsExactly("5", "no rule", "no rule");
        assertThat(deployed.changes().problem())
                .contains("rules.api.cost", "has left the configuration", "No bans here");
        Stream.of("api", "other", "new").forEach(rule -> deployed.change(rule, RuleHistory.Edit.restoring(0), null));
        assertThat(deployed.changes().problem()).isNull();
        assertThat(deployed.rulebook().warnings().standing()).isEmpty();
    }

    @Test
    void aChangeLiesOverAReloadAndLeavesOtherRulesTheirBudgets() {
        Budget untouched = node.rulebook().get("other").standard();
        node.set("api", "cost", "2", null);
        node.rulebook().reload(TestRules.sourceOf("api: {limit: 30/min}\nother: {limit: 20/min}"));

        assertThat(node.meets("api", "k")).isEqualTo("30");
        assertThat(node.rulebook().get("api").rule().cost()).isEqualTo(2);
        assertThat(node.rulebook().get("other").standard()).isSameAs(untouched);
    }

    @Test
    void anAnnotationsOwnRuleTakesOnlyALimitAndAModeAlsoWhenItIsAddedLate() {
        List<Limit> limits = node.rulebook().get("api").limits();
        node.rulebook().addInline("Shop.buy", "id", limits, FailurePolicy.LOCAL);
        node.set("Shop.buy", "limit", "3/min", null);
        assertThatThrownBy(() -> node.set("Shop.buy", "ban", "1h", null)).hasMessageContaining("an annotation's own");

        ChangingNode restarted = node(RULES);
        assertThat(restarted.changes().problem()).isNull();
        assertThat(restarted.rulebook().addInline("Shop.buy", "id", limits, FailurePolicy.LOCAL))
                .isEqualTo("Shop.buy");
        assertThat(restarted.meets("Shop.buy", "k")).isEqualTo("3");
    }

    @Test
    void anEntryThatCannotBeReadIsNamedAndTakesNoOtherWithIt() {
        new ChangeLog(store)
                .update(List.of("block x"), found -> List.of(Entry.of("block x", CallerTable.NEVER, "nonsense", "")));
        node.block("a");

        assertThat(node.meets("api", "a")).isEqualTo("blocked");
        assertThat(node.changes().problem()).contains("can't read", "'block x'");
    }
}
