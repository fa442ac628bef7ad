package dev.ratelimit.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.store.Verdict;
import java.time.Duration;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class WaitQueuesTest {
    private static final long MINUTE_MILLIS = 60_000;

    @AutoClose
    private final Line line = new Line(Line.budgetOf("{limit: 5/5m, ban: 1h}"), 10);

    @Test
    void aRequestWhoseWaitHasFailedTakesNoRoomFromThoseAheadOfIt() {
        line.ask("k", 4, 0);
        Line.Request ahead = line.ask("k", 5, 10 * MINUTE_MILLIS);

        Line.Request behind = line.ask("k", 1, MINUTE_MILLIS);

        assertThat(behind.isServed()).isFalse();
        assertThat(ahead.answer).isNotDone();
        assertThat(line.ask("k", 1, 0).isServed()).as("the room is left").isTrue();
    }

    @Test
    void itStartsTheBanIfThereIsNoRoomForIt() {
        line.ask("k", 4, 0);
        line.ask("k", 5, 10 * MINUTE_MILLIS);

        assertThat(line.ask("k", 2, MINUTE_MILLIS).verdict().startedBan()).isTrue();
    }

    @Test
    void aRememberedRefusalIsNotTrustedForAnotherSecond() {
        Verdict all = line.ask("k", 5, 0).verdict();
        line.refusalsComeFrom = Verdict.Source.REMEMBERED;
        Line.Request waiting = line.ask("k", 1, 10 * MINUTE_MILLIS);

        line.giveBackOnAnotherNode(all);

        assertThat(waiting.answer).succeedsWithin(Duration.ofMillis(900));
        assertThat(waiting.isServed()).isTrue();
    }
}
