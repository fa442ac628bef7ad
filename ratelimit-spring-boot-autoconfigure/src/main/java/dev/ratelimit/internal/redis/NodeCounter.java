package dev.ratelimit.internal.redis;

import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.redis.script.Script;
import dev.ratelimit.internal.redis.transport.RedisBackend;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.Deque;
import java.util.List;
import java.util.UUID;
import java.util.function.IntSupplier;

/** Learns how many nodes share the limits, from heartbeats. During an outage the last count stands. */
public final class NodeCounter implements IntSupplier, Service {

    private static final Script HEARTBEAT = Script.of("heartbeat");
    private static final Duration INTERVAL = Duration.ofMillis(500);
    private static final int BEAT_LIFE_MILLIS = 2000;
    // The first node back after an outage sees itself alone, so the count falls only after this many beats agree.
    private static final int BEATS_REMEMBERED = 4;

    private final RedisBackend redis;
    private final String namespaceTag;
    private final String nodeId = UUID.randomUUID().toString();
    private final Deque<Integer> recent = new ArrayDeque<>();
    private final Periodic beats;
    private volatile int count = 1;

    public NodeCounter(RedisBackend redis, String namespaceTag) {
        this.redis = redis;
        this.namespaceTag = namespaceTag;
        this.beats = new Periodic("heartbeat", this::beat);
    }

    @Override
    public void start() {
        beats.every(INTERVAL).nudge();
    }

    private void beat() {
        try {
            recent.addLast(Integer.valueOf(
                    redis.evalText(HEARTBEAT, namespaceTag, List.of("nodes"), List.of(nodeId, BEAT_LIFE_MILLIS))));
        } catch (StoreUnavailableException e) {
            // Short spells between failures must not add up to a lower count.
            recent.addLast(count);
        }
        if (recent.size() > BEATS_REMEMBERED) {
            recent.removeFirst();
        }
        count = Collections.max(recent);
    }

    @Override
    public int getAsInt() {
        return count;
    }

    @Override
    public void close() {
        beats.close();
    }
}
