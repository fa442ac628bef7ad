package dev.ratelimit.internal.caller;

import dev.ratelimit.internal.rule.KeySource;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** A copy of a context that any thread can read, also after its request has ended. */
public record CallerSnapshot(
        Map<String, Supplier<@Nullable String>> valuesByTag,
        @Nullable String address,
        @Nullable String method,
        Set<String> authorities,
        List<List<String>> paths)
        implements CallerContext {
    public static CallerSnapshot of(CallerContext context, Collection<KeySource> sources) {
        Map<String, Supplier<@Nullable String>> values = new HashMap<>();
        sources.forEach(source -> values.computeIfAbsent(source.tag(), tag -> read(context, source)));
        return new CallerSnapshot(
                Map.copyOf(values), context.address(), context.method(), context.authorities(), context.paths());
    }

    /** A source that fails now fails only the call that turns out to need it. */
    private static Supplier<@Nullable String> read(CallerContext context, KeySource source) {
        try {
            String value = context.valueOf(source);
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

    /** The record's own would show the caller's address. */
    @Override
    public String toString() {
        return "A caller's snapshot";
    }
}
