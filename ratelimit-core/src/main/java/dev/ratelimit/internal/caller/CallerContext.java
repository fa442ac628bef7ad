package dev.ratelimit.internal.caller;

import dev.ratelimit.internal.rule.KeySource;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What is known about whoever makes a call. The defaults describe a call outside any web request. */
public interface CallerContext {

    default @Nullable String valueOf(KeySource source) {
        return switch (source.type()) {
            case USER -> Principals.user();
            case CLAIM -> Objects.toString(Principals.claim(source.name()), null);
            default -> null;
        };
    }

    /**
     * All that the application might read for a source with {@linkplain KeySource#everyValue several values}. Null if
     * the request can't be read, and so might have any.
     */
    default @Nullable List<String> valuesOf(KeySource source) {
        return source.type() == KeySource.Type.CLAIM
                ? AuthenticatedUser.valuesOf(Principals.claim(source.name()))
                : Stream.ofNullable(valueOf(source)).toList();
    }

    /** The client's whole address, where the key source {@code ip} may give only its network. */
    default @Nullable String address() {
        return null;
    }

    default @Nullable String method() {
        return null;
    }

    /** The request's path: each way to read it, as its forms with and without a servlet's prefix. */
    default List<List<String>> paths() {
        return List.of();
    }

    /** What Spring Security has granted the login. */
    default Set<String> authorities() {
        return Principals.authorities();
    }

    /** Whether it calls one of the limiter's own endpoints, from which no block or override may keep an operator. */
    default boolean isAtOwnEndpoint() {
        return false;
    }
}
