package dev.ratelimit.contract;

import static dev.ratelimit.internal.rulebook.AccessEntry.Action.BLOCK;
import static dev.ratelimit.internal.rulebook.AccessEntry.Action.EXEMPT;
import static dev.ratelimit.testing.ChangingNode.caller;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.internal.changes.Note;
import dev.ratelimit.internal.store.ChangeStore;
import dev.ratelimit.internal.store.OverrideStore;
import dev.ratelimit.testing.ChangingNode;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.springframework.util.function.SingletonSupplier;

/** What holds on a store that nodes of the first release have used, or still use. Its store is also an {@link OverrideStore}. */
public abstract class SharedChangesContract extends ChangesContract {

    private final Supplier<ChangeStore> store = SingletonSupplier.of(this::newStore);
    private int earlierNodes;

    private ChangingNode node() {
        return new ChangingNode(RULES, store.get(), () -> earlierNodes, clock);
    }

    private OverrideStore formatOne() {
        return (OverrideStore) store.get();
    }

    private void oldNodeWrites(String name, String value, @Nullable Duration lifetime) {
        long end = lifetime == null ? 0 : time.millis() + lifetime.toMillis();
        formatOne().writeOverrides(Map.of(name, new OverrideStore.Value(value, end)), List.of());
    }

    private static String order(String key) {
        return "order * " + caller(key).digest();
    }

    private Map<String, String> oldNodeReads() {
        return formatOne().readOverrides().byName().entrySet().stream()
                .collect(Collectors.toMap(
                        Map.Entry::getKey, each -> each.getValue().text()));
    }

    @Test
    void whatAnOldNodeWritesAndRemovesHoldsOnNewOnes() {
        ChangingNode node = node();
        oldNodeWrites(order("eve"), "BLOCK 0 key%3Deve,abuse", HOUR);
        oldNodeWrites("limit api", "7/1m", null);
        oldNodeWrites("limit api " + caller("vip").digest(), "70/1m", null);
        node.poll();
        assertThat(Stream.of("eve", "vip", "k").map(key -> node.meets("api", key)))
                .containsExactly("blocked", "70", "7");
        assertThat(node.changes()
                        .notesOn(BLOCK, List.of(caller("eve").digest()))
                        .values())
                .containsExactly(new Note("key=eve", "abuse", "a node of the first release"));

        formatOne().writeOverrides(Map.of(), List.of("limit api", order("eve")));
        node.poll();
        assertThat(Stream.of("eve", "vip", "k").map(key -> node.meets("api", key)))
                .containsExactly("10", "70", "10");
    }

    @Test
    void anOldNodesExemptionLiftsNoBlock() {
        oldNodeWrites(order("a"), "BLOCK 0 ,", HOUR);
        ChangingNode node = node();
        oldNodeWrites(order("a"), "EXEMPT 0 ,", null);

        assertThat(node.poll().meets("api", "a")).isEqualTo("blocked");
        time.advance(HOUR);
        assertThat(node.meets("api", "a")).isEqualTo("exempt");
    }

    @Test
    void whatWasImportedStaysLiftedAndItsNoteIsGone() {
        String name = "limit api " + caller("ann").digest();
        oldNodeWrites(order("ann"), "BLOCK 0 key%3Dann,", null);
        oldNodeWrites(name, "70/1m", null);
        oldNodeWrites("note #" + name.replace(' ', '/'), "key%3Dann,contract", null);
        oldNodeWrites("mode other", "SHADOW", null);
        oldNodeWrites("note #mode/other", ",for+Ann", null);
        oldNodeWrites(order("a longer key"), "BLOCK 0 key%3Dann%26ip%3D%3A%3A1,", Duration.ofSeconds(1));
        time.advance(Duration.ofSeconds(2));

        node().forget("ann");

        assertThat(oldNodeReads()).isEqualTo(Map.of("mode other", "SHADOW", "note #mode/other", ",for+***"));
        assertThat(List.of(node().meets("api", "ann"), node().meets("other", "ann")))
                .containsExactly("10", "exempt");
    }

    @Test
    void anEndedBlockOfAnOldNodeTakesNoLaterOneWithIt() {
        oldNodeWrites(order("a"), "BLOCK 0 ,", HOUR);
        ChangingNode node = node();
        time.advance(HOUR);
        formatOne().writeOverrides(Map.of(), List.of(order("a")));
        node.block("a");
        oldNodeWrites(order("b"), "BLOCK 0 ,", null);

        assertThat(Stream.of("a", "b").map(key -> node.poll().meets("api", key)))
                .containsOnly("blocked");
    }

    @Test
    void whileOldNodesRunTheyGetEachChangeOrItIsRefused() {
        earlierNodes = 1;
        ChangingNode node = node();
        node.list(EXEMPT, null, List.of("a"));
        node.block("a");
        node.set("api", "mode", "shadow", HOUR);
        assertThat(oldNodeReads()).isEqualTo(Map.of(order("a"), "BLOCK 0 key%3Da,why", "mode api", "SHADOW"));
        node.changes().lift(caller("a").digest(), BLOCK);
        assertThat(oldNodeReads()).containsEntry(order("a"), "EXEMPT 0 key%3Da,why");
        assertThat(node.poll()
                        .changes()
                        .notesOn(EXEMPT, List.of(caller("a").digest()))
                        .values())
                .as("a copy is not imported again")
                .containsExactly(new Note("key=a", "why", "op"));

        assertThatThrownBy(() -> node.list(BLOCK, null, keys(1_000))).hasMessageContaining("can take only 1000");
        assertThatThrownBy(() -> node.set("api", "ban", "1h", null))
                .hasMessageContaining("only the limit and the mode");
        assertThatThrownBy(() -> node.set("new", "limit", "1/s", null)).hasMessageContaining("first release");
        assertThat(node.changes().problem()).isNull();
    }

    @Test
    void healthSaysIfAnOldNodeComesBackAndMissesBlocks() {
        ChangingNode node = node();
        node.block("a");
        assertThat(oldNodeReads()).isEmpty();

        earlierNodes = 1;
        assertThat(node.changes().problem()).contains("don't follow all blocks");
    }
}
