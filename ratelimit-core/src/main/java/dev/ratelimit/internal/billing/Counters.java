package dev.ratelimit.internal.billing;

import dev.ratelimit.internal.algorithm.BoundedCounter;
import dev.ratelimit.internal.rule.Limit;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Moves the latest segment's number between a customer's record and the bounded counter that requests add to. */
final class Counters {
    // An increment that is on its way for longer than this is not expected.
    private static final long FENCE_MICROS = 3600 * Limit.SECOND_MICROS;
    private static final int MAX_FENCES = 64;
    // A run's sum is needed only if its node lost an answer, and until that node's journal is booked.
    private static final long RUN_MICROS = 7 * Limit.DAY_MICROS;
    private static final int MIN_RUNS_KEPT = 64;
    private static final int MAX_RUNS = 2 * BoundedCounter.MAX_ENTRIES;

    private Counters() {}

    static void absorb(BoundedCounter counter, CustomerRecord record, Timeline timeline) {
        long id = counter.generation();
        Optional.ofNullable(timeline.find(id)).ifPresent(segment -> segment.used = counter.used());
        for (BoundedCounter.Entry entry : counter.entries()) {
            // A writer begins a new run only when all of the last one was answered.
            record.runs.removeIf(sum -> sum.entry().writer() == entry.writer()
                    && (sum.entry().run() != entry.run() || sum.segment() == id));
            record.runs.replaceAll(sum -> sum.entry().writer() == entry.writer() ? withoutReserved(sum) : sum);
            record.runs.add(new CustomerRecord.RunSum(id, entry));
        }
    }

    private static CustomerRecord.RunSum withoutReserved(CustomerRecord.RunSum sum) {
        BoundedCounter.Entry entry = sum.entry();
        return new CustomerRecord.RunSum(
                sum.segment(), new BoundedCounter.Entry(entry.writer(), entry.run(), entry.used(), 0, 0));
    }

    static CustomerRecord.RunSum fence(long writer, long now) {
        return new CustomerRecord.RunSum(
                0, new BoundedCounter.Entry(writer, BoundedCounter.FENCED, 0, 0, now + FENCE_MICROS));
    }

    static long reservedIn(CustomerRecord record, long now) {
        return record.runs.stream()
                .mapToLong(sum -> sum.entry().reservedAt(now))
                .sum();
    }

    /** The counter for the current segment. Ask only once there are terms. */
    static BoundedCounter of(RecordEditor editor) {
        CustomerRecord record = editor.record;
        Timeline timeline = editor.timeline;
        Segment current = timeline.current();
        long id = current.id();
        if (record.runs.stream().filter(sum -> sum.segment() == id).count() > BoundedCounter.MAX_ENTRIES / 2) {
            current = timeline.insert(timeline.running(), editor.now, current.terms);
        }
        long used = current.used;
        current.used = 0;
        Split before = editor.split();
        current.used = used;
        Figures figures = before.last().figures();
        Period running = timeline.running();
        Balance balance = new Balance(
                running.startMicros,
                running.endMicros,
                current.terms.allowance(),
                current.terms.overageCap(),
                figures.allowanceUsed,
                figures.creditUsed,
                figures.overage,
                Split.creditAt(current.start, before.credit()),
                timeline.nextExpiryMicros(),
                record.grants.stream()
                        .mapToLong(grant -> grant.granted().serial())
                        .max()
                        .orElse(0),
                record.revision);
        return BoundedCounter.of(
                timeline.nextChangeMicros(),
                current.terms.fingerprint(),
                current.id(),
                balance.ceiling(),
                used,
                balance.note(),
                entriesOf(record, current.id(), editor.now));
    }

    /** The segment's own sums, and what earlier segments' writers have reserved or are shut out by. */
    private static List<BoundedCounter.Entry> entriesOf(CustomerRecord record, long segment, long now) {
        record.runs.removeIf(
                sum -> sum.entry().run() == BoundedCounter.FENCED && sum.entry().reservedUntilMicros() <= now);
        while (record.runs.size() > MAX_RUNS
                || (record.runs.size() > MIN_RUNS_KEPT
                        && record.runs.get(0).segment() + RUN_MICROS < now
                        && record.runs.get(0).entry().reservedUntilMicros() <= now)) {
            record.runs.remove(0);
        }
        Map<Long, BoundedCounter.Entry> byWriter = new LinkedHashMap<>();
        int fences = 0;
        for (int i = record.runs.size() - 1; i >= 0; i--) {
            CustomerRecord.RunSum sum = record.runs.get(i);
            BoundedCounter.Entry entry = sum.entry();
            if (entry.run() == BoundedCounter.FENCED ? ++fences <= MAX_FENCES : sum.segment() == segment) {
                byWriter.put(entry.writer(), entry);
            } else if (entry.reserved() != 0 && entry.reservedUntilMicros() + FENCE_MICROS > now) {
                byWriter.putIfAbsent(
                        entry.writer(),
                        new BoundedCounter.Entry(
                                entry.writer(), entry.run(), 0, entry.reserved(), entry.reservedUntilMicros()));
            }
        }
        List<BoundedCounter.Entry> oldestFirst = new ArrayList<>(byWriter.values());
        Collections.reverse(oldestFirst);
        return oldestFirst;
    }
}
