package dev.ratelimit.internal.region;

import dev.ratelimit.internal.rule.Limit;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** What the nodes of one region keep in their own Redis in order to move shares. */
public interface RegionStore {
    /**
     * One caller's loan book. Version zero means that there is none.
     *
     * @param asked the units requested since the loan book was opened
     */
    record Page(long nowMicros, long asked, long version, String body) {}

    /** The share that requests are held to: {@code lent} until the given time, and {@code own} from then on. */
    record Terms(Limit own, Limit lent, long loansEndMicros) {}

    CompletableFuture<Page> read(String caller, String id);

    /** Gives the new version, or fails if the loan book is no longer at the given one. */
    CompletableFuture<Long> write(String caller, String id, long version, Terms terms, String body, long lifeMicros);

    /** Lists callers as near their share, while there is room. */
    void nominate(Collection<String> globals, Duration life, int capacity);

    /** The nominations, for the first node to ask in an interval; null for the others. */
    @Nullable
    List<String> takeTurn(Duration interval);

    void putSummary(String summary, Duration life);

    /** Empty if no node has left one lately. */
    String summary();
}
