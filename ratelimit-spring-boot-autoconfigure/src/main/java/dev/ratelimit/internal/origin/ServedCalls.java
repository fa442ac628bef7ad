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
    // A call to a method that doesn't exist never takes its own.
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

    /** Gives the header's value, which no client can guess. */
    public String leave(ServedCall call) {
        String ticket = UUID.randomUUID().toString();
        waiting.put(ticket, call);
        return ticket;
    }

    public @Nullable ServedCall take(@Nullable String ticket) {
        return ticket == null ? null : waiting.asMap().remove(ticket);
    }
}
