package dev.ratelimit.internal.shared;

import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.failure.StoreProblems;
import dev.ratelimit.internal.store.ChangeHost;
import dev.ratelimit.internal.store.ChangeStore;
import dev.ratelimit.internal.store.DataLoss;
import dev.ratelimit.internal.store.OverrideStore;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.Deque;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;

/**
 * The one call that an idle node makes. It counts the nodes, tells whether an operator has changed anything, and since it
 * writes it also tests the server. During an outage the last count stands.
 */
public final class Heartbeat implements Service {
    private static final String SUBJECT = "heartbeat";
    private static final Duration TICK = Duration.ofMillis(125);
    private static final long BUSY_NANOS = TimeUnit.MILLISECONDS.toNanos(450);
    private static final long IDLE_NANOS = TimeUnit.MILLISECONDS.toNanos(1250);
    private static final Duration BEAT_LIFE = Duration.ofMillis(3500);
    private static final Duration WITNESS_LIFE = Duration.ofDays(30);
    // The first node back after an outage sees itself alone, so the count falls only after this many beats agree.
    private static final int BEATS_REMEMBERED = 4;
    // A node that starts during an outage can't count the others, which go on serving their parts. It assumes this many
    // nodes, since serving nothing would turn the store's outage into the application's.
    private static final int ASSUMED_NODES = 4;

    // A failover can bring a server with other settings.
    private static final int BEATS_BETWEEN_INSPECTIONS = 40;

    private final HeartbeatStore store;
    private final BooleanSupplier wasBusy;
    private final StoreProblems problems;
    private final DataLoss dataLoss;
    private final @Nullable UnnamedApplication unnamed;
    private final String nodeId;
    private final Deque<Integer> recent = new ArrayDeque<>();
    private final Periodic ticks = new Periodic("heartbeat", this::beatIfDue);
    private volatile int nodes = ASSUMED_NODES;
    private volatile int earlierNodes = -1;
    private final AtomicReference<ChangeHost.@Nullable Versions> versions = new AtomicReference<>();
    private long beatNanos = System.nanoTime() - IDLE_NANOS;
    private int beatsUntilInspection;
    private long answered;
    private @Nullable String witness;

    /** {@code wasBusy} tells whether a rule has been applied since it was last asked. */
    public Heartbeat(
            HeartbeatStore store,
            BooleanSupplier wasBusy,
            StoreProblems problems,
            DataLoss dataLoss,
            @Nullable UnnamedApplication unnamed) {
        this.unnamed = unnamed;
        this.nodeId = HeartbeatStore.FORMAT_PREFIX + UUID.randomUUID() + (unnamed == null ? "" : unnamed.nodeSuffix());
        this.dataLoss = dataLoss;
        this.store = store;
        this.wasBusy = wasBusy;
        this.problems = problems;
    }

    @Override
    public void start() {
        try {
            if (unnamed != null) {
                unnamed.checkBeforeJoining(BEAT_LIFE);
            }
        } catch (StoreUnavailableException e) {
            LogFactory.getLog(Heartbeat.class).debug("Other applications are looked for once the store is back", e);
        }
        // So that the first request finds the nodes counted.
        ticks.runHere();
        ticks.every(TICK);
    }

    public boolean hasCounted() {
        return earlierNodes >= 0;
    }

    public int nodes() {
        return nodes;
    }

    /** How many live nodes write an earlier format. It is negative until a beat has been answered. */
    public int earlierNodes() {
        return earlierNodes;
    }

    /** For the changes at run time, which this heartbeat's store keeps. */
    public <T extends ChangeStore & OverrideStore> ChangeHost hosting(T changes) {
        return new ChangeHost(changes, changes, () -> versions.getAndSet(null), this::earlierNodes);
    }

    private void beatIfDue() {
        long since = System.nanoTime() - beatNanos;
        if (since < BUSY_NANOS || (!wasBusy.getAsBoolean() && since < IDLE_NANOS)) {
            return;
        }
        beatNanos = System.nanoTime();
        try {
            HeartbeatStore.Beat beat = store.beat(nodeId, BEAT_LIFE, WITNESS_LIFE);
            checkWitness(beat.witness());
            versions.set(beat.versions());
            problems.resolved(SUBJECT);
            note(beat.nodes());
            earlierNodes = beat.earlierNodes();
        } catch (StoreUnavailableException e) {
            problems.reportLatest(SUBJECT, e, "This node can't count the other nodes or read overrides.");
            // Short spells between failures must not add up to a lower count.
            note(nodes);
            return;
        }
        if (unnamed != null && ++answered == BEATS_REMEMBERED) {
            unnamed.warnOfOthers(dataLoss.warnings());
        }
        if (--beatsUntilInspection < 0) {
            store.inspect();
            beatsUntilInspection = BEATS_BETWEEN_INSPECTIONS;
        }
    }

    /**
     * A changed witness shows that the store has lost data, unless the old one was so old that it may just have
     * expired.
     */
    private void checkWitness(String seen) {
        if (witness != null
                && !witness.equals(seen)
                && writtenMillis(seen) - writtenMillis(witness)
                        < WITNESS_LIFE.minusHours(1).toMillis()) {
            dataLoss.reset(store.store());
        }
        witness = seen;
    }

    private static long writtenMillis(String witness) {
        return Long.parseLong(witness.substring(0, witness.indexOf(':')));
    }

    private void note(int counted) {
        recent.addLast(counted);
        if (recent.size() > BEATS_REMEMBERED) {
            recent.removeFirst();
        }
        nodes = Collections.max(recent);
    }

    @Override
    public void close() {
        ticks.close();
    }
}
