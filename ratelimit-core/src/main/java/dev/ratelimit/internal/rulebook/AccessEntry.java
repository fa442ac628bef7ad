package dev.ratelimit.internal.rulebook;

import dev.ratelimit.internal.rule.KeySource;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * An operator's block or exemption of one caller, which applies under all rules.
 *
 * @param endsAtMicros on the interval clock, or null if it stands
 */
public record AccessEntry(
        String digest,
        Action action,
        Shape shape,
        Note note,
        @Nullable Long endsAtMicros) {

    public enum Action {
        BLOCK,
        EXEMPT
    }

    /**
     * What to read of a call in order to tell whether it is this caller's.
     *
     * @param sources empty if only the digest or a key from code is known
     * @param prefixBits above zero for a range of addresses
     */
    public record Shape(List<KeySource> sources, int prefixBits) {

        public static final Shape UNKNOWN = new Shape(List.of(), 0);

        public boolean needsSecurity() {
            return sources.stream().anyMatch(KeySource::needsSecurity);
        }
    }

    /** Whether the entry ends no earlier than the given time. A null time means never. */
    boolean lastsUntil(@Nullable Long micros) {
        return endsAtMicros == null || (micros != null && endsAtMicros >= micros);
    }

    /** Part of the stored format. */
    String stored() {
        return action + " " + shape.prefixBits() + " " + note.stored()
                + shape.sources().stream().map(source -> " " + source).collect(Collectors.joining());
    }

    static AccessEntry read(String digest, String stored, @Nullable Long endsAtMicros) {
        String[] words = stored.split(" ", -1);
        List<KeySource> sources = Stream.of(words).skip(3).map(KeySource::parse).toList();
        return new AccessEntry(
                digest,
                Action.valueOf(words[0]),
                new Shape(sources, Integer.parseInt(words[1])),
                Note.read(words[2]),
                endsAtMicros);
    }
}
