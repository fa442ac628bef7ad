package dev.ratelimit.internal.origin;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import java.time.Duration;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * Hands a servlet request's origin to the gRPC call that it carries, which runs on another thread and sees only its headers. So both have one
 * account.
 */
public final class ServedCalls {

    public static final String HEADER = "ratelimit-call";
    private static final int CAPACITY = 100_000;

    private final Origins origins;
    // Entries expire, because a call to a gRPC method that doesn't exist never takes its entry.
    private final Cache<String, ServedCall> waiting = Caffeine.newBuilder()
            .maximumSize(CAPACITY)
            .expireAfterWrite(Duration.ofMinutes(1))
            .executor(Runnable::run)
            .build();

    public ServedCalls(Origins origins) {
        this.origins = origins;
    }

    public ServedCall open(Origin request) {
        Origin before = origins.carry(request);
        try {
            return new ServedCall(origins.detach());
        } finally {
            origins.carry(before);
        }
    }

    /** Stores the call until gRPC takes it. Returns the value for {@link #HEADER}, which no client can guess. */
    public String leave(ServedCall call) {
        String token = UUID.randomUUID().toString();
        waiting.put(token, call);
        return token;
    }

    public @Nullable ServedCall take(@Nullable String token) {
        return token == null ? null : waiting.asMap().remove(token);
    }
}
