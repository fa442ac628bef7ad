package dev.ratelimit.internal.store;

import java.util.List;
import java.util.Map;

/**
 * What a store keeps for the changes at run time: values by name, and lines in order. It knows nothing of their meaning.
 * Each method is atomic, blocks, and may throw {@link StoreUnavailableException}.
 *
 * <p>A line is a key of digits, a space and a text. No name, value or line has a line break, and no value is empty.
 */
public interface ChangeStore {

    /** The name of the value that changes with every write. The heartbeat carries it. */
    String HEAD = "#";

    /** The first lines whose keys are at least {@code from} and below {@code until}. */
    record Range(String from, String until, int limit) {
        public static final Range NONE = new Range("0", "0", 0);
    }

    /** {@code values} lacks the names that have none. */
    record Reply(long nowMicros, Map<String, String> values, List<String> lines) {}

    /**
     * One write.
     *
     * @param expectedHead empty if there was none
     * @param keepMicros how long all that is stored is still needed, or zero if it stands
     */
    record Write(
            String expectedHead,
            String head,
            Map<String, String> values,
            List<String> lines,
            List<String> removedNames,
            List<String> removedLines,
            long keepMicros) {}

    Reply read(List<String> names, Range range);

    /** Returns false, and changes nothing, if the head is not the expected one. */
    boolean write(Write write);
}
