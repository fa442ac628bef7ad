package dev.ratelimit.internal.insight;

import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.caller.Reveal;
import dev.ratelimit.internal.format.Digests;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.function.BiPredicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Tells the other nodes which callers were erased, since each has its own summaries and would write the names back.
 *
 * <p>A notice is stored as a summary is, in the slot of its minute. It has an id, and then a second digest of each
 * caller's digest, so that it names nobody. A node reads the new notices before it shares a summary.
 */
final class Erasures {
    /** Covers the difference between the nodes' clocks. */
    private static final long OVERLAP_MILLIS = 2 * Step.MINUTE.millis;

    private final SummaryStore store;
    private final String tag;
    private final Duration life;
    private Set<String> seenIds = new HashSet<>();
    private long readAtMillis;

    /** A notice lives as long as any summary from before it. */
    Erasures(SummaryStore store, String namespace, Duration life, long nowMillis) {
        this.store = store;
        // Part of the stored format.
        this.tag = Digests.of(namespace + "\nERASURES", Digests.BUCKET_CHARS);
        this.life = life;
        this.readAtMillis = nowMillis;
    }

    static Set<String> marksOf(Collection<String> digests) {
        return digests.stream().map(Erasures::markOf).collect(Collectors.toSet());
    }

    /** Part of the stored format. */
    private static String markOf(String digest) {
        return Digests.of("erased " + digest, Digests.CALLER_CHARS);
    }

    /** Tells by a row's digest and name whether it is of an erased caller, or has one as a part. */
    static BiPredicate<String, @Nullable String> matching(Set<String> marks, Callers callers) {
        return (digest, name) -> marks.contains(markOf(digest))
                || (name != null
                        && name.contains("&")
                        && Reveal.partsOf(name).stream()
                                .anyMatch(part -> marks.contains(markOf(callers.digestOf(part)))));
    }

    synchronized void announce(Set<String> marks, long nowMillis) {
        String id = UUID.randomUUID().toString();
        byte[] notice = (id + " " + String.join(" ", marks)).getBytes(StandardCharsets.US_ASCII);
        store.put(id, List.of(new SummaryStore.Item(Step.MINUTE.slot(tag, nowMillis), notice, life)));
        seenIds.add(id);
    }

    /** Gives the marks of the notices that this node has not seen. */
    synchronized Set<String> readNew(long nowMillis) {
        long fromMillis = Step.MINUTE.startOf(Math.max(readAtMillis, nowMillis - life.toMillis()) - OVERLAP_MILLIS);
        Set<String> marks = new HashSet<>();
        Set<String> ids = new HashSet<>();
        for (SummaryStore.Slot slot : store.stored(Step.MINUTE.slots(tag, fromMillis, nowMillis + OVERLAP_MILLIS))) {
            for (byte[] notice : store.read(slot)) {
                List<String> words = List.of(new String(notice, StandardCharsets.US_ASCII).split(" "));
                ids.add(words.get(0));
                if (!seenIds.contains(words.get(0))) {
                    marks.addAll(words.subList(1, words.size()));
                }
            }
        }
        seenIds = ids;
        readAtMillis = nowMillis;
        return marks;
    }
}
