package dev.ratelimit.internal.region;

import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Meter;
import dev.ratelimit.internal.store.MicroClock;
import dev.ratelimit.internal.store.Patience;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Verdict;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Notes the callers who come near their share. This is all that moving shares add to the request path. */
public final class ShareWatcher implements Store {
    private static final int NEAR_PERCENT_LEFT = 30;
    private static final int INTERVALS_TO_MOVE = 4;

    private record Key(String caller, String ledgerId) {}

    private final Store delegate;
    private final long timeToMoveMicros;
    private final Map<Key, Meter> near = new ConcurrentHashMap<>();

    public ShareWatcher(Store delegate, Duration interval) {
        this.delegate = delegate;
        this.timeToMoveMicros = MicroClock.micros(interval) * INTERVALS_TO_MOVE;
    }

    @Override
    public List<Verdict> acquire(List<Claim> claims, Patience patience) {
        List<Verdict> verdicts = delegate.acquire(claims, patience);
        boolean neverFits = false;
        for (Verdict verdict : verdicts) {
            neverFits |= verdict.status() == Verdict.Status.NEVER_FITS;
            for (int i = 0; i < verdict.readings().size(); i++) {
                note(
                        verdict.claim().caller(),
                        verdict.claim().budget().meters().get(i),
                        verdict.readings().get(i));
            }
        }
        return neverFits ? verdicts.stream().map(this::withHope).toList() : verdicts;
    }

    private void note(String caller, Meter meter, Reading reading) {
        Meter.Share share = meter.share();
        if (share != null
                && share.whole().count() > 0
                && isNear(meter, reading)
                && near.size() < Rebalancer.MAX_TRACKED) {
            near.putIfAbsent(new Key(caller, share.id()), meter);
        }
    }

    private static boolean isNear(Meter meter, Reading reading) {
        return reading.fit() != Reading.Fit.NOW
                || (meter.kind() == Meter.Kind.LEAKY_BUCKET
                        ? reading.delayMicros() > 0
                        : reading.remaining() * 100 <= reading.burst() * NEAR_PERCENT_LEFT);
    }

    /** A cost above the present share, but within the whole limit, may fit once shares have moved. */
    private Verdict withHope(Verdict verdict) {
        if (verdict.status() != Verdict.Status.NEVER_FITS) {
            return verdict;
        }
        List<Reading> readings = new ArrayList<>(verdict.readings());
        for (int i = 0; i < readings.size(); i++) {
            Meter meter = verdict.claim().budget().meters().get(i);
            long amount = meter.kind().isRate() ? Math.max(1, verdict.claim().cost()) : 1;
            if (readings.get(i).fit() == Reading.Fit.NEVER
                    && meter.share() != null
                    && amount <= meter.share().whole().burst()) {
                readings.set(i, readings.get(i).withWait(Reading.Fit.LATER, timeToMoveMicros));
            }
        }
        return Verdict.of(verdict.claim(), readings, verdict.source(), false);
    }

    /** The subjects noted since the last call. */
    List<String> drain() {
        List<String> subjects = new ArrayList<>();
        near.forEach((key, meter) -> {
            near.remove(key);
            subjects.add(new Subject(key.caller(), meter).toString());
        });
        return subjects;
    }

    @Override
    public void amend(Verdict granted, Amendment amendment, Patience patience) {
        delegate.amend(granted, amendment, patience);
    }

    @Override
    public List<Reading> execute(Command command) {
        return delegate.execute(command);
    }
}
