package dev.ratelimit.internal.rule;

import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Alternatives of which one must fit a call: an entry of {@code when}, or all of {@code exempt}.
 *
 * @param entries the alternatives as they may be shown, which is without the values in {@code exempt}
 * @param addresses null if no alternative is an address or a range
 * @param authorities with each role as its {@code ROLE_} authority
 */
public record Condition(
        List<String> entries,
        @Nullable Predicate<String> addresses,
        Set<String> authorities,
        List<Comparison> comparisons) {
    public static final String ROLE_PREFIX = "ROLE_";

    /** {@code pattern} is null if any value fits. */
    public record Comparison(KeySource source, @Nullable ValuePattern pattern) {}

    /** What it reads of a call. {@code user} stands for all of the login. */
    public Stream<KeySource> sources() {
        return Stream.concat(
                Stream.concat(
                        Stream.ofNullable(addresses == null ? null : KeySource.IP),
                        Stream.ofNullable(authorities.isEmpty() ? null : KeySource.USER)),
                comparisons.stream().map(Comparison::source));
    }

    @Override
    public String toString() {
        return String.join(" | ", entries);
    }
}
