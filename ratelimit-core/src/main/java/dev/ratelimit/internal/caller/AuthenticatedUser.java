package dev.ratelimit.internal.caller;

import java.security.Principal;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Who is logged in, for a stack that keeps it on no thread. */
public record AuthenticatedUser(
        @Nullable String name,
        Map<?, ?> claims,
        Set<String> authorities,
        @Nullable Principal principal) {
    public static final AuthenticatedUser NONE = new AuthenticatedUser(null, Map.of(), Set.of(), null);

    /** A claim may be a list, such as of groups. */
    public static List<String> valuesOf(@Nullable Object claim) {
        Stream<?> values = claim instanceof Collection<?> several ? several.stream() : Stream.ofNullable(claim);
        return values.filter(Objects::nonNull).map(Object::toString).toList();
    }
}
