package dev.ratelimit.internal.region;

import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Layer;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Notes the callers who come near their share. This is all that moving shares add to the request path. */
public final class ShareWatcher implements Layer {
    private static final int NEAR_PERCENT_LEFT = 30;
    private static final int INTERVALS_TO_MOVE = 4;

    private record Key(String caller, String loanBookId) {}

    private final long timeToMoveMicros;
    private final Map<Key, LimitBucket> near = new ConcurrentHashMap<>();

    public ShareWatcher(Duration interval) {

        this.timeToMoveMicros = MicroClock.micros(interval) * INTERVALS_TO_MOVE;
    }

    @Override
    public Verdict onVerdict(Verdict verdict) {
        List<LimitBucket> limits = verdict.limits();
        for (int i = 0; i < limits.size() && !verdict.readings().isEmpty(); i++) {
            note(
                    verdict.claim().caller().digest(),
                    limits.get(i),
                    verdict.readings().get(i));
        }
        return verdict.status() == Verdict.Status.NEVER_FITS ? asRetryable(verdict) : verdict;
    }

    private void note(String caller, LimitBucket bucket, Reading reading) {
        LimitBucket.Share share = bucket.share();
        if (share != null
                && share.whole().count() > 0
                && isNear(bucket, reading)
                && near.size() < Rebalancer.MAX_TRACKED) {
            near.putIfAbsent(new Key(caller, share.id()), bucket);
        }
    }

    private static boolean isNear(LimitBucket bucket, Reading reading) {
        return reading.fit() != Reading.Fit.NOW
                || (bucket.kind() == Bucket.Kind.LEAKY_BUCKET
                        ? reading.delayMicros() > 0
                        : reading.remaining() * 100 <= reading.burst() * NEAR_PERCENT_LEFT);
    }

    /** A cost above the present share, but within the whole limit, may fit once shares have moved. */
    private Verdict asRetryable(Verdict verdict) {

        List<Reading> readings = new ArrayList<>(verdict.readings());
        for (int i = 0; i < verdict.limits().size(); i++) {
            LimitBucket bucket = verdict.limits().get(i);
            long amount = Math.max(1, bucket.amountFor(verdict.claim().cost()));
            if (readings.get(i).fit() == Reading.Fit.NEVER
                    && bucket.share() != null
                    && amount <= bucket.share().whole().burst()) {
                readings.set(i, readings.get(i).withWait(Reading.Fit.LATER, timeToMoveMicros));
            }
        }
        return Verdict.of(verdict.claim(), readings, verdict.source(), false);
    }

    /** The global buckets noted since the last call. */
    List<String> drain() {
        List<String> globals = new ArrayList<>();
        near.forEach((key, bucket) -> {
            near.remove(key);
            globals.add(new GlobalBucket(key.caller(), bucket).toString());
        });
        return globals;
    }
}
