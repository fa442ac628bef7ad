package dev.ratelimit.internal.changes;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.rulebook.AccessList;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.time.MicroClock;
import dev.ratelimit.testing.ChangingNode;
import dev.ratelimit.testing.TestRules;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;

class ReplicaTest {

    @Test
    void aResetIsCarriedOutOnceThoughAllEntriesAreReadAgain() {
        MicroClock clock = () -> 1_000;
        Rulebook rulebook = TestRules.read("api: {limit: 5/min}");
        AccessList accessList =
                new AccessList(rulebook, ChangingNode.CALLERS, (address, bits) -> address, clock, clock);
        Replica replica = new Replica(rulebook, accessList, clock, clock);
        List<Map<String, Set<String>>> carriedOut = new ArrayList<>();
        replica.onResets(carriedOut::add);

        for (long version : List.of(1, 1, 2)) {
            replica.beginAll();
            replica.accept(
                    new Entry(Entry.nameOfReset("api", "ann"), version, 9_000, Note.join(List.of("bucket")), ""),
                    1_000);
            replica.endAll();
            replica.publish();
        }

        assertThat(carriedOut).hasSize(2).containsOnly(Map.of("ann", Set.of("bucket")));
    }
}
