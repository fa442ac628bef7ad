package dev.ratelimit.contract;

import static dev.ratelimit.internal.rulebook.AccessEntry.Action.BLOCK;
import static dev.ratelimit.internal.rulebook.AccessEntry.Action.EXEMPT;
import static dev.ratelimit.testing.ChangingNode.caller;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.internal.changes.Note;
import dev.ratelimit.internal.changes.RuleHistory;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rulebook.CallerOverride;
import dev.ratelimit.internal.store.ChangeStore;
import dev.ratelimit.internal.time.MicroClock;
import dev.ratelimit.testing.ChangingNode;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.TestClock;
import java.time.Duration;
import java.util.ArrayList;
import java.util.ConcurrentModificationException;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** What holds for the changes at run time on every store. */
public abstract class ChangesContract {

    protected static final String RULES = "api: {limit: 10/min}\nother: {limit: 20/min}";
    protected static final Duration HOUR = Duration.ofHours(1);

    protected final TestClock time = new TestClock();
    protected final MicroClock clock = MicroClock.of(time);

    /** An empty one that no other test uses. */
    protected abstract ChangeStore newStore();

    private ChangingNode node(ChangeStore store) {
        return new ChangingNode(RULES, store, () -> 0, clock);
    }

    protected static List<String> keys(int count) {
        return IntStream.range(0, count).mapToObj(i -> "k" + i).toList();
    }

    /** Records the traffic, and can fail over to a server that lacks the last writes. */
    private final class Watched implements ChangeStore {
        private final List<Write> writes = new ArrayList<>();
        private final List<String> linesRead = new ArrayList<>();
        private ChangeStore server = newStore();

        @Override
        public Reply read(List<String> names, Range range) {
            Reply reply = server.read(names, range);
            linesRead.addAll(reply.lines());
            return reply;
        }

        @Override
        public boolean write(Write write) {
            return server.write(write) && writes.add(write);
        }

        void keepOnly(int count) {
            server = newStore();
            writes.subList(count, writes.size()).clear();
            writes.forEach(server::write);
        }

        List<String> lines() {
            return server.read(List.of(), new Range("0", "9".repeat(29), 100_000))
                    .lines();
        }
    }

    @Test
    void aLongListIsWrittenInPartsAndThenOneChangeMovesOnlyItself() {
        Watched store = new Watched();
        ChangingNode writer = node(store);
        writer.list(BLOCK, null, keys(2_500));
        assertThat(store.writes).hasSize(5);

        ChangingNode reader = node(store);
        assertThat(keys(2_500)).allMatch(key -> reader.meets("api", key).equals("blocked"));
        writer.changes()
                .override(
                        "api",
                        caller("vip"),
                        new CallerOverride("70/min"),
                        null,
                        new Note("key=vip", "a contract", "op"));
        store.linesRead.clear();

        assertThat(reader.poll().poll().meets("api", "vip")).isEqualTo("70");
        assertThat(reader.meets("other", "vip")).isEqualTo("20");
        assertThat(store.linesRead)
                .as("the change, and the mark of the write before")
                .hasSize(2);
        assertThat(store.linesRead).noneMatch(line -> line.contains("contract") || line.contains("vip"));
    }

    @Test
    void anEntryEndsOnTimeAndALongerOneStands() {
        ChangeStore store = newStore();
        ChangingNode node = node(store);
        node.list(BLOCK, HOUR, List.of("a"));
        node.list(EXEMPT, null, List.of("a"));
        assertThat(node.list(BLOCK, Duration.ofMinutes(1), List.of("a", "b")))
                .containsExactly(caller("a").digest());

        time.advance(HOUR.minusMillis(1));
        assertThat(List.of(node.meets("api", "a"), node.meets("api", "b"))).containsExactly("blocked", "10");
        time.advance(Duration.ofMillis(1));
        assertThat(List.of(node.meets("api", "a"), node(store).meets("api", "a")))
                .containsOnly("exempt");
    }

    @Test
    void whatHasEndedIsTrimmedAndANodeThatMissedItReadsEverything() {
        Watched store = new Watched();
        ChangingNode writer = node(store);
        writer.block("lifted", "shortened", "stays");
        ChangingNode absent = node(store);
        writer.changes().lift(caller("lifted").digest(), null);
        writer.changes().lift(caller("shortened").digest(), null);
        writer.list(BLOCK, Duration.ofSeconds(1), List.of("shortened"));
        time.advance(HOUR);
        writer.block("new");

        assertThat(store.lines()).as("two blocks, and the two lines of a mark").hasSize(4);
        absent.poll();
        assertThat(Stream.of("lifted", "shortened", "stays", "new").map(key -> absent.meets("api", key)))
                .containsExactly("10", "10", "blocked", "blocked");
    }

    @Test
    void aWriteAfterALongQuietIsStillReadAlone() {
        Watched store = new Watched();
        ChangingNode writer = node(store);
        writer.list(BLOCK, null, keys(50));
        ChangingNode reader = node(store);
        time.advance(Duration.ofDays(3));
        writer.block("new");
        store.linesRead.clear();

        assertThat(reader.poll().meets("api", "new")).isEqualTo("blocked");
        assertThat(store.linesRead).hasSize(2);
    }

    @Test
    void aNodeFollowsAStoreThatHasGoneBackAndThenPastItsNumber() {
        Watched store = new Watched();
        ChangingNode node = node(store);
        node.block("kept");
        node.block("lost");
        node.set("api", "limit", "5/min", null);

        store.keepOnly(1);
        node(store).list(BLOCK, null, keys(10));
        node.poll();
        assertThat(Stream.of("kept", "lost", "k0", "k9").map(key -> node.meets("api", key)))
                .containsExactly("blocked", "10", "blocked", "blocked");

        store.keepOnly(0);
        assertThat(node.poll().changes().replica().callers()).isZero();
    }

    @Test
    void ofWritersWhoExpectOneVersionOnlyOneWinsAndNoOtherWriteIsLost() {
        ChangeStore store = newStore();
        List<ChangingNode> nodes = Stream.generate(() -> node(store)).limit(4).toList();

        long winners = Parallel.count(4, 4, i -> {
            keys(10).forEach(key -> nodes.get(i).block(i + key));
            try {
                return nodes.get(i).change("api", ChangingNode.edit("limit", (i + 1) + "/min", null), 0L) == 1;
            } catch (ConcurrentModificationException e) {
                return false;
            }
        });

        assertThat(winners).isOne();
        assertThat(node(store).changes().replica().callers()).isEqualTo(40);
    }

    @Test
    void beyondTheBoundACallerIsRefusedButAWholeRuleCanBeChanged() {
        ChangingNode node = node(newStore());
        node.list(BLOCK, null, keys(ChangingNode.CAPACITY - 1));

        assertThatThrownBy(() -> node.block("a", "b")).hasMessageContaining("there may be 5000. This would add 2");
        assertThat(node.meets("api", "a")).isEqualTo("10");
        node.block("a", "k0");
        assertThatThrownBy(
                        () -> node.changes().override("api", caller("b"), new CallerOverride("1/s"), null, Note.NONE))
                .isInstanceOf(InvalidSettingException.class);
        node.set("api", "limit", "3/min", null);
        assertThat(node.meets("api", "b")).isEqualTo("3");
    }

    @Test
    void allOfACallerIsRemovedWithItsNotesAlsoWhatHasEnded() {
        ChangeStore store = newStore();
        ChangingNode node = node(store);
        Note note = new Note("key=ann", "a\nb\tc\0 ,;%é", "op");
        String digest = caller("ann").digest();
        node.block("ann", "bob");
        node.changes().override("api", caller("ann"), new CallerOverride("1/s"), null, note);
        node.changes().override("gone", caller("ann"), new CallerOverride("1/s"), Duration.ofSeconds(1), note);
        assertThat(node.changes().notesOn("api", List.of(digest))).containsValue(note);
        time.advance(Duration.ofSeconds(2));

        node(store).forget("ann");

        List<String> names = Stream.of("block ", "limit api ", "limit gone ")
                .map(kind -> kind + digest)
                .toList();
        assertThat(store.read(names, ChangeStore.Range.NONE).values().values())
                .hasSize(3)
                .allMatch(value -> value.endsWith("\t\t"));
        assertThat(List.of(node.poll().meets("api", "ann"), node.meets("api", "bob")))
                .containsExactly("10", "blocked");
    }

    @Test
    void aRuleKeepsItsLastVersionsAndOneCanBeRestored() {
        ChangeStore store = newStore();
        ChangingNode node = node(store);
        IntStream.rangeClosed(1, 52).forEach(version -> node.set("api", "limit", version + "/min", null));

        assertThatThrownBy(() -> node.change("api", RuleHistory.Edit.restoring(2), null))
                .hasMessageContaining("no version 2");
        assertThat(node.change("api", RuleHistory.Edit.restoring(3), 52L)).isEqualTo(53);
        assertThat(node(store).meets("api", "k")).isEqualTo("3");
        assertThat(node.changes().historiesOf(List.of("api")).values())
                .singleElement()
                .satisfies(history -> assertThat(history.versions().versions()).hasSize(50));
    }
}
