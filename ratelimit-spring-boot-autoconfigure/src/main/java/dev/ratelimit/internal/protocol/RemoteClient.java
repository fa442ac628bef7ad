package dev.ratelimit.internal.protocol;

import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.rule.KeySource;
import java.io.Serializable;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A client who is known by nothing but their address.
 *
 * @param key the value of the key source {@code ip}
 */
public record RemoteClient(
        @Nullable String address, @Nullable String key) implements CallerContext, Serializable {

    @Override
    public @Nullable String valueOf(KeySource source) {
        return source.type() == KeySource.Type.IP ? key : null;
    }

    @Override
    public List<String> valuesOf(KeySource source) {
        return List.of();
    }

    @Override
    public Set<String> authorities() {
        return Set.of();
    }
}
