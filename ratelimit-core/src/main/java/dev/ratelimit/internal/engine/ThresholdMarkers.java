package dev.ratelimit.internal.engine;

import dev.ratelimit.internal.format.Digests;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.BucketAdmin;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.RateBucket;
import dev.ratelimit.internal.store.Reading;
import java.time.ZoneId;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * What the store knows of one threshold of one caller, so that its event is published once and is not lost with a node.
 * Each marker is a bucket with room for one unit.
 *
 * <p>The first node to see the threshold takes {@code reached} and {@code undelivered} together, for the limit's
 * period. Whoever then runs the listeners holds {@code delivering} meanwhile, and clears {@code undelivered}
 * afterwards. So a node that finds the event undelivered, with nobody delivering it, takes it over.
 */
final class ThresholdMarkers {
    /** If a node dies in a listener, another can take the event over after this long. */
    private static final Limit DELIVERY_TIME = new Limit(1, 1, 60 * Limit.SECOND_MICROS, 0);

    /**
     * @param isFirst whether this node was the one to take {@code reached}
     * @param lastsMicros until the threshold may be announced again
     */
    record State(boolean isFirst, boolean isUndelivered, long lastsMicros) {}

    /** What became of a node's try to deliver. */
    enum Turn {
        TAKEN,
        /** Another node is delivering it. */
        BUSY,
        DELIVERED,
        /** The store can't say, so the node that was first delivers it. */
        UNKNOWN
    }

    private final BucketAdmin admin;
    private final Claim claim;
    private final RateBucket reached;
    private final RateBucket undelivered;
    private final RateBucket delivering;

    ThresholdMarkers(BucketAdmin admin, Claim claim, RateBucket rate, int percent) {
        // Part of the stored format.
        String name = rate.id() + " " + rate.limit().burst() + " " + percent + "%";
        Bucket.Kind kind = rate.kind() == Bucket.Kind.FIXED_WINDOW ? Bucket.Kind.FIXED_WINDOW : Bucket.Kind.SLIDING_LOG;
        this.admin = admin;
        this.claim = claim.anonymous();
        this.reached = marker(name, kind, rate.limit().withSize(1, 1), rate.zone());
        this.undelivered = marker(name + " undelivered", kind, reached.limit(), rate.zone());
        this.delivering = marker(name + " delivering", Bucket.Kind.SLIDING_LOG, DELIVERY_TIME, rate.zone());
    }

    private static RateBucket marker(String name, Bucket.Kind kind, Limit limit, ZoneId zone) {
        return new RateBucket(Digests.of(name, Digests.BUCKET_CHARS), "", kind, limit, 0, zone, null);
    }

    CompletableFuture<State> reach() {
        return admin.run(claim, Command.on(Command.Op.ACQUIRE, claim.caller(), List.of(reached, undelivered), 1))
                .thenApply(readings -> {
                    boolean isFirst = readings.stream().allMatch(reading -> reading.fit() == Reading.Fit.NOW);
                    return new State(
                            isFirst,
                            readings.get(1).remaining() < 1,
                            readings.get(0).waitMicros());
                });
    }

    /** Tries to become the node that delivers the event. This method and the next two block. */
    Turn takeTurn() {
        List<Reading> readings = run(new Command(
                Command.Op.ACQUIRE,
                List.of(
                        new Command.Step(claim.caller(), delivering, 0, false, 1, 0),
                        new Command.Step(claim.caller(), undelivered, 0, false, 0, 0))));
        if (readings == null) {
            return Turn.UNKNOWN;
        }
        if (readings.get(0).fit() != Reading.Fit.NOW) {
            return Turn.BUSY;
        }
        if (readings.get(1).remaining() < 1) {
            return Turn.TAKEN;
        }
        giveUpTurn();
        return Turn.DELIVERED;
    }

    void giveUpTurn() {
        run(Command.on(Command.Op.CLEAR, claim.caller(), List.of(delivering), 0));
    }

    void noteDelivered() {
        run(Command.on(Command.Op.CLEAR, claim.caller(), List.of(undelivered, delivering), 0));
    }

    /** Null if the store didn't answer. The event then stays undelivered, so at worst it is published again. */
    private @Nullable List<Reading> run(Command command) {
        return admin.run(claim, command)
                .<@Nullable List<Reading>>handle((readings, failure) -> readings)
                .join();
    }
}
