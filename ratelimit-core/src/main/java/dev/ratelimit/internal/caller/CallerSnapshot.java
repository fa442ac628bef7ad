package dev.ratelimit.internal.caller;

import dev.ratelimit.internal.rule.KeySource;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiFunction;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A copy of a context that any thread can read, also after its request has ended. */
public record CallerSnapshot(
        Map<String, Supplier<@Nullable String>> valuesByTag,
        Map<String, Supplier<@Nullable List<String>>> listsByTag,
        @Nullable String address,
        @Nullable String method,
        Set<String> authorities,
        List<List<String>> paths)
        implements CallerContext {
    public static CallerSnapshot of(CallerContext context, Collection<KeySource> sources) {
        Map<String, Supplier<@Nullable String>> values = new HashMap<>();
        Map<String, Supplier<@Nullable List<String>>> lists = Map.of();
        for (KeySource source : sources) {
            values.computeIfAbsent(source.tag(), tag -> read(CallerContext::valueOf, context, source));
            if (source.everyValue()) {
                lists = lists.isEmpty() ? new HashMap<>() : lists;
                lists.computeIfAbsent(source.tag(), tag -> read(CallerContext::valuesOf, context, source));
            }
        }
        return new CallerSnapshot(
                Map.copyOf(values),
                Map.copyOf(lists),
                context.address(),
                context.method(),
                context.authorities(),
                context.paths());
    }

    /** A source that fails now fails only the call that turns out to need it. */
    private static <T> Supplier<@Nullable T> read(
            BiFunction<CallerContext, KeySource, @Nullable T> reader, CallerContext context, KeySource source) {
        try {
            T value = reader.apply(context, source);
            return () -> value;
        } catch (RuntimeException e) {
            return () -> {
                throw e;
            };
        }
    }

    /** The work may have logged someone in since. */
    @Override
    public @Nullable String valueOf(KeySource source) {
        Supplier<@Nullable String> copied = valuesByTag.get(source.tag());
        String value = copied == null ? null : copied.get();
        return value != null ? value : CallerContext.super.valueOf(source);
    }

    @Override
    public @Nullable List<String> valuesOf(KeySource source) {
        Supplier<@Nullable List<String>> copied = listsByTag.get(source.tag());
        List<String> values = copied == null ? List.of() : copied.get();
        return values == null || !values.isEmpty() ? values : CallerContext.super.valuesOf(source);
    }

    /** As with {@link #valueOf}, a later login counts if the copy has none. */
    @Override
    public Set<String> authorities() {
        Supplier<@Nullable String> user = valuesByTag.get(KeySource.USER.tag());
        return authorities.isEmpty() && (user == null || user.get() == null) ? Principals.authorities() : authorities;
    }

    /** The record's own would show the caller's address. */
    @Override
    public String toString() {
        return "A caller's snapshot";
    }
}
