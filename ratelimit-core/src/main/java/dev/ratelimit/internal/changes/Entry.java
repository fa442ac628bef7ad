package dev.ratelimit.internal.changes;

import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rulebook.AccessEntry;
import dev.ratelimit.internal.rulebook.CallerOverride;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * One member of the set of changes.
 *
 * @param name its kind, and then its rule, its caller's digest or both, between spaces
 * @param version the sequence number of its last write
 * @param endsAtMicros on the store's clock, or {@link CallerTable#NEVER}
 * @param value all that a node needs in order to decide; empty for a tombstone
 * @param note what only an operator reads. It stays in the store.
 */
public record Entry(String name, long version, long endsAtMicros, String value, String note) {

    static final String BLOCK = "block";
    static final String EXEMPT = "exempt";
    static final String OVERRIDE = "limit";
    static final String RULE = "rule";
    static final String RESET = "reset";

    /** The log gives it its version. */
    public static Entry of(String name, long endsAtMicros, String value, String note) {
        return new Entry(name, 0, endsAtMicros, value, note);
    }

    public static Entry tombstone(String name, long nowMicros) {
        return of(name, nowMicros, "", "");
    }

    static String nameOf(AccessEntry.Action action, String digest) {
        return (action == AccessEntry.Action.BLOCK ? BLOCK : EXEMPT) + " " + digest;
    }

    static String nameOfOverride(String rule, String digest) {
        return OVERRIDE + " " + rule + " " + digest;
    }

    static String nameOfRule(String rule) {
        return RULE + " " + rule;
    }

    static String nameOfReset(String rule, String digest) {
        return RESET + " " + rule + " " + digest;
    }

    static String kindOf(String name) {
        return name.split(" ", 2)[0];
    }

    String kind() {
        return kindOf(name);
    }

    String rule() {
        return name.substring(name.indexOf(' ') + 1, kind().equals(RULE) ? name.length() : name.lastIndexOf(' '));
    }

    String digest() {
        return name.substring(name.lastIndexOf(' ') + 1);
    }

    /** The value of a caller's entry is their hint, and then a limit or a shape. */
    static String callerValue(int hint, String body) {
        return hint + " " + body;
    }

    /** An override's hint is followed by the key that it needs, with commas between. */
    static String overrideValue(int hint, CallerOverride override) {
        return hint + (override.key().isEmpty() ? "" : "," + Note.join(override.key())) + " " + override.limit();
    }

    private List<String> firstWord() {
        return Note.split(value.substring(0, value.indexOf(' ')));
    }

    int hint() {
        return Integer.parseInt(firstWord().get(0));
    }

    CallerOverride override() {
        return new CallerOverride(body(), firstWord().stream().skip(1).toList());
    }

    String body() {
        return value.substring(value.indexOf(' ') + 1);
    }

    static String spell(AccessEntry.Shape shape) {
        return shape.prefixBits()
                + shape.sources().stream().map(source -> " " + source).collect(Collectors.joining());
    }

    static AccessEntry.Shape shapeOf(String body) {
        String[] words = body.split(" ", -1);
        return new AccessEntry.Shape(
                Stream.of(words).skip(1).map(KeySource::parse).toList(), Integer.parseInt(words[0]));
    }

    public boolean isInForceAt(long micros) {
        return !value.isEmpty() && endsAtMicros > micros;
    }

    /** The value may hold secrets. */
    @Override
    public String toString() {
        return name + " " + version;
    }
}
