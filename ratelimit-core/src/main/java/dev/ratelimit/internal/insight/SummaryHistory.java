package dev.ratelimit.internal.insight;

import static java.util.Objects.requireNonNull;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.Expiry;
import com.github.benmanes.caffeine.cache.RemovalCause;
import dev.ratelimit.internal.format.Digests;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiPredicate;
import java.util.function.LongFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * This node's own summaries, which it copies to the shared store if there is one, and reads in place of that during an
 * outage.
 */
public final class SummaryHistory {

    private static final long CAPACITY_BYTES = 64L << 20;
    private static final int ENTRY_BYTES = 200;
    private static final int ITEMS_AT_ONCE = 32;
    private static final Duration MINUTES_KEPT = Duration.ofHours(1);

    private final String namespace;
    private final Duration keep;
    private final @Nullable SummaryStore shared;
    private final Warnings warnings;
    private final String node = UUID.randomUUID().toString();
    private final Cache<SummaryStore.Slot, SummaryStore.Item> own;
    private final Set<SummaryStore.Slot> unshared = ConcurrentHashMap.newKeySet();
    private volatile boolean hasJustShared;

    public SummaryHistory(String namespace, Duration keep, @Nullable SummaryStore shared, Warnings warnings) {
        this.namespace = namespace;
        this.keep = keep;
        this.shared = shared;
        this.warnings = warnings;
        this.own = Caffeine.newBuilder()
                .maximumWeight(CAPACITY_BYTES)
                .weigher((SummaryStore.Slot slot, SummaryStore.Item item) -> ENTRY_BYTES + item.summary().length)
                .expireAfter(Expiry.writing((SummaryStore.Slot slot, SummaryStore.Item item) -> item.life()))
                .evictionListener(
                        (SummaryStore.@Nullable Slot slot, SummaryStore.@Nullable Item item, RemovalCause cause) ->
                                unshared.remove(slot))
                .executor(Runnable::run)
                .build();
    }

    public Duration keep() {
        return keep;
    }

    /** Part of the stored format. */
    private String tagOf(String rule) {
        return Digests.of(namespace + "\n" + rule + "\nINSIGHT", Digests.BUCKET_CHARS);
    }

    void put(String rule, Step step, long startMillis, byte[] summary) {
        SummaryStore.Slot slot = step.slot(tagOf(rule), startMillis);
        Duration reach = step == Step.MINUTE && keep.compareTo(MINUTES_KEPT) > 0 ? MINUTES_KEPT : keep;
        own.put(slot, new SummaryStore.Item(slot, summary, reach.plusMillis(2 * step.millis)));
        if (shared != null) {
            unshared.add(slot);
        }
    }

    /** Null if no other node has summaries. */
    @Nullable
    Erasures erasures(long nowMillis) {
        return shared == null ? null : new Erasures(shared, namespace, keep.plusHours(2), nowMillis);
    }

    /** Drops callers from this node's copies. What is shared afterwards lacks them. */
    synchronized void eraseOwn(BiPredicate<String, @Nullable String> isErased) {
        own.asMap().forEach((slot, item) -> {
            byte[] erased = Traffic.erased(item.summary(), isErased);
            if (erased != null) {
                own.put(slot, new SummaryStore.Item(slot, erased, item.life()));
                if (shared != null) {
                    unshared.add(slot);
                }
            }
        });
    }

    /** Drops callers from all stored summaries of the rule, also from those of nodes that have stopped. */
    void eraseShared(String rule, BiPredicate<String, @Nullable String> isErased, long nowMillis) {
        if (shared == null) {
            return;
        }
        List<SummaryStore.Slot> slots = new ArrayList<>();
        for (Step step : Step.values()) {
            // Another node may keep its summaries for longer, or have another time.
            long reachMillis = (step == Step.MINUTE ? MINUTES_KEPT : Insight.MAX_KEEP).toMillis() + 5 * step.millis;
            slots.addAll(step.slots(tagOf(rule), nowMillis - reachMillis, nowMillis + 2 * step.millis));
        }
        for (SummaryStore.Slot slot : shared.stored(slots)) {
            for (byte[] summary : shared.read(slot)) {
                byte[] erased = Traffic.erased(summary, isErased);
                if (erased != null) {
                    shared.replace(slot, summary, erased);
                }
            }
        }
    }

    /**
     * Copies the changed summaries to the store. Those that the store doesn't take are sent again next time.
     *
     * @param readErasures runs before a write, and in the round after it for an erasure that crossed the write
     */
    void share(Runnable readErasures) {
        try {
            if (hasJustShared || !unshared.isEmpty()) {
                readErasures.run();
            }
            hasJustShared = false;
            share(List.copyOf(unshared));
            warnings.replace("the summaries", List.of());
        } catch (StoreUnavailableException e) {
            warnings.replace(
                    "the summaries",
                    List.of(
                            "The store doesn't take this node's summaries, so insight on other nodes lacks them. They are sent when it does."));
        }
    }

    /** Only one thread writes at a time, so that an older summary never lands after a newer one. */
    private void share(List<SummaryStore.Slot> slots) {
        for (int from = 0; from < slots.size(); from += ITEMS_AT_ONCE) {
            List<SummaryStore.Slot> some = slots.subList(from, Math.min(slots.size(), from + ITEMS_AT_ONCE));
            synchronized (this) {
                some.forEach(unshared::remove);
                hasJustShared = true;
                try {
                    requireNonNull(shared)
                            .put(node, List.copyOf(own.getAllPresent(some).values()));
                } catch (StoreUnavailableException e) {
                    unshared.addAll(some);
                    throw e;
                }
            }
        }
    }

    /** Makes something of the summaries of some steps. It asks for each step's by its start. */
    @FunctionalInterface
    interface Reader<T> {
        T read(Step step, long fromMillis, long toMillis, Window.Source source, LongFunction<List<byte[]>> summariesAt);
    }

    <T> T read(String rule, Duration length, long nowMillis, Runnable readErasures, Reader<T> reader) {
        Step step = length.compareTo(MINUTES_KEPT) > 0 ? Step.HOUR : Step.MINUTE;
        long fromMillis = step.startOf(nowMillis - length.toMillis());
        String tag = tagOf(rule);
        LongFunction<List<byte[]>> ofThisNode = start -> Stream.ofNullable(own.getIfPresent(step.slot(tag, start)))
                .map(SummaryStore.Item::summary)
                .toList();
        if (shared == null) {
            return reader.read(step, fromMillis, nowMillis, Window.Source.THIS_NODE, ofThisNode);
        }
        try {
            List<SummaryStore.Slot> due =
                    unshared.stream().filter(slot -> slot.ruleTag().equals(tag)).toList();
            if (!due.isEmpty()) {
                readErasures.run();
                share(due);
            }
            Set<SummaryStore.Slot> stored = Set.copyOf(shared.stored(step.slots(tag, fromMillis, nowMillis)));
            return reader.read(
                    step,
                    fromMillis,
                    nowMillis,
                    Window.Source.ALL_NODES,
                    start -> stored.contains(step.slot(tag, start)) ? shared.read(step.slot(tag, start)) : List.of());
        } catch (StoreUnavailableException e) {
            return reader.read(step, fromMillis, nowMillis, Window.Source.THIS_NODE_IN_AN_OUTAGE, ofThisNode);
        }
    }
}
