package dev.ratelimit.internal.store;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Callers;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Callers whom an operator has reset or forgotten, perhaps on another node. Each node must drop what it keeps of them in memory,
 * or its next outage would bring back their old counts and bans.
 *
 * @param bucketsByDigest the ids of the buckets that were cleared, or {@link #ALL_BUCKETS}
 */
public record ResetCallers(Map<String, Set<String>> bucketsByDigest, Callers callers) {
    public static final String ALL_BUCKETS = "*";

    /** One part of a key stands for all who have it, since the store doesn't know those who called only in an outage. */
    public boolean covers(Caller caller, String bucketId) {
        List<Caller.Value> parts = caller.hasSeveralParts() ? caller.parts() : List.of();
        return Stream.concat(Stream.of(caller.digest()), parts.stream().map(callers::digestOf))
                .map(digest -> bucketsByDigest.getOrDefault(digest, Set.of()))
                .anyMatch(ids -> ids.contains(bucketId) || ids.contains(ALL_BUCKETS));
    }
}
