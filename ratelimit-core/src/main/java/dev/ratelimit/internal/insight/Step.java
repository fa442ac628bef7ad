package dev.ratelimit.internal.insight;

import java.util.List;
import java.util.stream.LongStream;

/** How long one summary is. */
public enum Step {
    MINUTE(60_000, "m"),
    HOUR(3_600_000, "h");

    final long millis;
    private final String letter;

    Step(long millis, String letter) {
        this.millis = millis;
        this.letter = letter;
    }

    long startOf(long atMillis) {
        return atMillis - Math.floorMod(atMillis, millis);
    }

    /** Part of the stored format. */
    SummaryStore.Slot slot(String ruleTag, long startMillis) {
        return new SummaryStore.Slot(ruleTag, letter + startMillis / millis);
    }

    List<SummaryStore.Slot> slots(String ruleTag, long fromMillis, long toMillis) {
        return LongStream.iterate(startOf(fromMillis), start -> start <= toMillis, start -> start + millis)
                .mapToObj(start -> slot(ruleTag, start))
                .toList();
    }
}
