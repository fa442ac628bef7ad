package dev.ratelimit.internal.background;

import static dev.ratelimit.threads.ThreadOrders.explore;
import static dev.ratelimit.threads.ThreadOrders.race;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.threads.ThreadOrders;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag(ThreadOrders.TAG)
class InboxOrdersTest {
    @Test
    void eachItemIsTakenOnceAndInOrderAndTheFirstOfAGroupIsToldSo() {
        explore(300, run -> {
            Inbox<String> inbox = new Inbox<>();
            List<String> toldFirst = new CopyOnWriteArrayList<>();
            List<List<String>> groups = new CopyOnWriteArrayList<>();
            race(
                    () -> Stream.of("a1", "a2", "a3").filter(inbox::add).forEach(toldFirst::add),
                    () -> Stream.of("b1", "b2").filter(inbox::add).forEach(toldFirst::add),
                    () -> groups.addAll(List.of(inbox.takeAll(), inbox.takeAll())));
            int left = inbox.size();
            groups.add(inbox.takeAll());

            assertThat(groups.get(2)).hasSize(left);
            assertThat(groups.stream().flatMap(List::stream))
                    .hasSize(5)
                    .containsSubsequence("a1", "a2", "a3")
                    .containsSubsequence("b1", "b2");
            assertThat(groups.stream().flatMap(group -> group.stream().limit(1)))
                    .containsExactlyInAnyOrderElementsOf(toldFirst);
        });
    }
}
