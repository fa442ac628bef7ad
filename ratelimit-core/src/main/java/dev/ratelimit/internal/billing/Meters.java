package dev.ratelimit.internal.billing;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.CompletableFuture.completedFuture;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.ratelimit.internal.algorithm.BoundedCounter;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Increment;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.StoredRecord;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;

/** Sees to it that one ledger gets exactly what this node has served, whichever answers are lost. */
@SuppressWarnings("FutureReturnValueIgnored") // Each callback takes both outcomes.
final class Meters {
    private static final Log LOG = LogFactory.getLog(Meters.class);
    private static final long RENEWAL_MICROS = 5 * Limit.SECOND_MICROS;

    private final Ledger ledger;
    private final LedgerHost host;
    private final Map<String, Meter> byTag = new ConcurrentHashMap<>();
    private final Set<String> reserving = ConcurrentHashMap.newKeySet();
    // A new one after each lost answer, so that no later run takes the place of the broken one's sum.
    private final AtomicLong writer;
    private final AtomicLong lastRun = new AtomicLong();

    Meters(Ledger ledger, LedgerHost host) {
        this.ledger = ledger;
        this.host = host;
        this.writer = new AtomicLong(Increment.idOf(host.random().getAsLong()));
    }

    /** {@link #unpin} must follow. */
    Meter pin(String tag) {
        while (true) {
            Meter meter = byTag.computeIfAbsent(tag, Meter::new);
            synchronized (meter) {
                if (meter.pins >= 0) {
                    meter.pins++;
                    return meter;
                }
            }
        }
    }

    void unpin(Meter meter) {
        synchronized (meter) {
            meter.pins--;
            if (meter.isIdle()) {
                meter.pins = -1;
                byTag.remove(meter.tag);
            }
        }
    }

    private long keyOf(String tag) {
        return LastBalances.keyOf(ledger.ids().counter(), tag);
    }

    @Nullable
    Terms lastTerms(String tag) {
        Meter meter = byTag.get(tag);
        LastBalances.Seen seen = null;
        if (meter != null) {
            synchronized (meter) {
                seen = meter.seen;
            }
        }
        seen = seen != null && seen.terms() != null ? seen : host.lastBalances().get(keyOf(tag));
        return seen == null ? null : seen.terms();
    }

    /** Notes how the customer stands. {@code terms} is null if they are not known to be the counter's. */
    void saw(Meter meter, @Nullable Terms terms, BoundedCounter counter, long reserved, long nowMicros) {
        synchronized (meter) {
            saw(
                    meter,
                    LastBalances.Seen.of(
                            terms,
                            Balance.in(counter),
                            counter.used() + reserved,
                            meter.run == null ? 0 : meter.run.reserved),
                    nowMicros);
        }
    }

    void saw(Meter meter, LastBalances.Seen seen, long nowMicros) {
        host.clock().heard(nowMicros);
        synchronized (meter) {
            meter.saw(seen);
            host.lastBalances().put(keyOf(meter.tag), seen, nowMicros);
        }
    }

    void forget(String tag) {
        host.lastBalances().remove(keyOf(tag));
    }

    /** The run for one more increment. One of {@link #admitted}, {@link #notAdded} and {@link #lost} must follow. */
    Meter.Run begin(Meter meter, Customer customer) {
        synchronized (meter) {
            if (meter.run == null) {
                meter.run = new Meter.Run(customer, writer.get(), lastRun.incrementAndGet());
            }
            meter.run.onTheWire++;
            return meter.run;
        }
    }

    void notAdded(Meter meter, Meter.Run run) {
        synchronized (meter) {
            run.onTheWire--;
            if (run.equals(meter.run) && run.onTheWire == 0 && run.reserved == 0) {
                meter.run = null;
            }
        }
    }

    /** The increment may have been added, or may yet be. */
    void lost(Meter meter, Meter.Run run) {
        synchronized (meter) {
            if (!run.isBroken) {
                run.isBroken = true;
                meter.run = null;
                writer.compareAndSet(run.writer, Increment.idOf(host.random().getAsLong()));
                journal(meter, run.customer, run.correction());
                ledger.journal().synced();
            }
        }
    }

    /** The counter has taken a call's cost. */
    void admitted(Meter meter, Meter.Run run, Hold hold, long cost) {
        synchronized (meter) {
            if (hold.isEstimate()) {
                run.reserved += cost;
                reserve(meter, hold, cost);
            }
            added(meter, run, hold, hold.isEstimate() ? 0 : cost);
        }
    }

    @GuardedBy("meter")
    private void added(Meter meter, Meter.Run run, @Nullable Hold hold, long units) {
        if (hold != null && units != 0 && run.isBroken) {
            // The run's correction doesn't have it, and so takes it off again.
            journal(meter, hold, units);
            ledger.journal().synced();
        } else if (hold != null && units != 0) {
            run.add(hold.segment, units);
        }
        if (run.reserved != 0) {
            run.answeredAtMicros = host.clock().intervalMicros();
            meter.sentAtMicros = run.answeredAtMicros;
        }
        notAdded(meter, run);
    }

    @GuardedBy("meter")
    private void reserve(Meter meter, Hold hold, long units) {
        if (units > 0) {
            hold.reservation = hold.reservation != null ? hold.reservation : new Meter.Reservation(hold);
            hold.reservation.units += units;
            meter.reserved += units;
            meter.reservations = meter.reservations != null ? meter.reservations : new LinkedHashSet<>();
            meter.reservations.add(hold.reservation);
            reserving.add(meter.tag);
        }
    }

    @GuardedBy("meter")
    private boolean journal(Meter meter, Hold hold, long units) {
        JournalEntry.Place place = journal(meter, hold.customer, hold.use(units));
        if (hold.segment == JournalEntry.SERVED_ALONE && hold.firstEntry == null) {
            hold.firstEntry = place;
        }
        return place != null;
    }

    @GuardedBy("meter")
    private JournalEntry.@Nullable Place journal(Meter meter, Customer customer, JournalEntry.Fact fact) {
        long units = fact instanceof JournalEntry.Use use ? use.units() : 0;
        JournalEntry.Place place = ledger.journal().append(customer.name(), fact);
        if (place == null) {
            LOG.error("Neither the store nor the journal takes "
                    + (fact instanceof JournalEntry.Use ? units + " units" : "the check of a lost answer") + " for "
                    + Text.quote(customer.name()) + " under " + Text.quote(ledger.name()) + ". "
                    + ledger.journal().problem());
            return null;
        }
        meter.unbookedEntries++;
        meter.unbookedUnits += units;
        return place;
    }

    /** This node's own entries for one customer are in the store now. */
    void booked(List<JournalEntry> entries) {
        Meter meter = pin(host.tagOf(entries.get(0).customer()));
        synchronized (meter) {
            meter.unbookedEntries -= entries.size();
            meter.unbookedUnits -= entries.stream()
                    .mapToLong(entry -> entry.fact() instanceof JournalEntry.Use use ? use.units() : 0)
                    .sum();
        }
        unpin(meter);
    }

    /** Whether the node can keep count of one more call of this customer's without the store. */
    boolean hasRoomFor(String tag) {
        int most = 2 * host.settings().capacity();
        if (byTag.size() < most || byTag.containsKey(tag)) {
            return true;
        }
        host.settings()
                .warnings()
                .raise(
                        "unbooked use",
                        () -> "This node has served " + most
                                + " billed customers without their store, and can count no more. Others"
                                + " get a 503 until it is back, or pass uncounted under a shadow rule. Raise ratelimit.memory.capacity.");
        return false;
    }

    /** What a call would leave of this node's part, and the end of the period. The first is negative if it doesn't fit. */
    record Part(long remaining, long periodEndMicros) {}

    /** Counts the cost against this node's part, if it fits or must. {@link #servedAlone} or {@link #putBack} must then follow. */
    Part takeAlone(Meter meter, Terms terms, long cost, boolean must) {
        synchronized (meter) {
            meter.seen = meter.seen != null ? meter.seen : host.lastBalances().get(keyOf(meter.tag));
            long remaining = meter.remainingAlone(
                    terms,
                    cost,
                    host.nodes().getAsInt(),
                    host.clock().nowMicros(),
                    host.settings().zone());
            meter.unbookedUnits += remaining >= 0 || must ? cost : 0;
            return new Part(remaining, requireNonNull(meter.seen).periodEndMicros());
        }
    }

    Part peekAlone(String tag, Terms terms, long cost) {
        Meter meter = pin(tag);
        try {
            synchronized (meter) {
                Part after = takeAlone(meter, terms, cost, true);
                putBack(meter, cost);
                Part before = takeAlone(meter, terms, 0, true);
                return after.remaining() < 0 ? after : before;
            }
        } finally {
            unpin(meter);
        }
    }

    void putBack(Meter meter, long cost) {
        synchronized (meter) {
            meter.unbookedUnits -= cost;
        }
    }

    /** Returns false if the journal doesn't take it. */
    boolean servedAlone(Meter meter, Hold hold, long cost) {
        synchronized (meter) {
            meter.unbookedUnits -= cost;
            if (hold.isEstimate()) {
                reserve(meter, hold, cost);
                return true;
            }
            return cost == 0 || journal(meter, hold, cost);
        }
    }

    /** What became of an amendment. {@code answer} is null unless the counter took it. */
    record Amended(@Nullable StoredRecord answer, boolean waitedInVain) {
        static final Amended WITHOUT_COUNTER = new Amended(null, false);
    }

    /** It stands whether or not the store answers. */
    CompletableFuture<Amended> amend(Hold hold, Amendment amendment) {
        Meter meter = pin(hold.customer.tag());
        long refunded = amendment.op() == Command.Op.REFUND ? amendment.units() : 0;
        long released;
        long used;
        synchronized (meter) {
            reserve(meter, hold, -amendment.confirmed());
            Meter.Reservation reservation = hold.reservation;
            long estimate = reservation == null ? 0 : reservation.units;
            long unreserved = Math.min(refunded, estimate);
            long confirmed = Math.min(amendment.confirmed(), estimate - unreserved);
            used = confirmed + (amendment.op() == Command.Op.CHARGE ? amendment.units() : unreserved - refunded);
            released = unreserved + Math.max(0, confirmed);
            if (reservation != null) {
                reservation.units -= released;
                if (reservation.units == 0) {
                    requireNonNull(meter.reservations).remove(reservation);
                    hold.reservation = null;
                }
            }
            if (hold.segment == JournalEntry.SERVED_ALONE) {
                meter.reserved -= released;
                if (used != 0) {
                    journal(meter, hold, used);
                }
            }
        }
        boolean sends = hold.segment != JournalEntry.SERVED_ALONE && (used != 0 || released != 0);
        return (sends ? send(meter, hold.customer, hold, used, released) : completedFuture(Amended.WITHOUT_COUNTER))
                .thenCompose(amended -> amended.answer() != null || used == 0
                        ? completedFuture(amended)
                        : ledger.journal().synced().thenApply(isSynced -> amended))
                .whenComplete((amended, fault) -> unpin(meter));
    }

    /** Adds a hold's units to its segment, and brings the counter's reservations to what the meter has. */
    private CompletableFuture<Amended> send(
            Meter meter, Customer customer, @Nullable Hold hold, long used, long released) {
        Meter.Run run;
        long change;
        synchronized (meter) {
            run = begin(meter, customer);
            meter.reserved -= released;
            change = meter.reserved - run.reserved;
            run.reserved += change;
        }
        long segment = hold == null || used == 0 ? Increment.ANY : hold.segment;
        Increment increment =
                new Increment(ledger.ids().counter(), Increment.ANY, segment, run.writer, run.number, used, change);
        CompletableFuture<Amended> result = new CompletableFuture<>();
        host.backend()
                .submit(
                        new Call(Command.on(
                                used + change < 0 ? Command.Op.REFUND : Command.Op.CHARGE,
                                Caller.named(meter.tag),
                                List.of(increment),
                                0)) {
                            @Override
                            protected void ended(@Nullable List<Reading> readings) {
                                if (readings != null && !readings.isEmpty()) {
                                    StoredRecord answer = StoredRecord.in(readings.get(0));
                                    synchronized (meter) {
                                        added(meter, run, hold, used);
                                        saw(
                                                meter,
                                                null,
                                                new BoundedCounter(answer.counter()),
                                                answer.reserved(),
                                                answer.nowMicros());
                                    }
                                    result.complete(new Amended(answer, false));
                                    return;
                                }
                                boolean isLost = readings == null && wasTaken();
                                boolean booksNow =
                                        readings != null && ledger.journal().isBacklogShort();
                                synchronized (meter) {
                                    run.reserved -= change;
                                    if (isLost) {
                                        lost(meter, run);
                                    } else {
                                        notAdded(meter, run);
                                    }
                                    if (hold != null && used != 0) {
                                        journal(meter, hold, used);
                                    }
                                    // Until its use is booked, the reservation keeps its room.
                                    meter.reserved += booksNow ? released : 0;
                                    reserving.add(meter.tag);
                                }
                                if (booksNow && hold != null) {
                                    finishLate(meter, customer, used != 0, released)
                                            .whenComplete((done, fault) -> result.complete(Amended.WITHOUT_COUNTER));
                                } else {
                                    result.complete(new Amended(null, isLost));
                                }
                            }
                        });
        return result;
    }

    /** For a settlement whose segment has ended, or whose counter is stopped. */
    private CompletableFuture<?> finishLate(Meter meter, Customer customer, boolean isInJournal, long released) {
        CompletableFuture<?> running = isInJournal ? ledger.journal().book() : restart(meter, customer);
        return running.handle((done, fault) -> true).thenCompose(done -> {
            synchronized (meter) {
                meter.reserved -= released;
            }
            return released == 0 ? completedFuture(Amended.WITHOUT_COUNTER) : send(meter, customer, null, 0, 0);
        });
    }

    private CompletableFuture<?> restart(Meter meter, Customer customer) {
        Customer unknown = customer.knowingNothing();
        return ledger.refresh(meter, unknown, unknown.likelyTerms());
    }

    /** Keeps the reservations of running calls from lapsing, and tells the counters of any that they lack. */
    void renew() {
        long now = host.clock().intervalMicros();
        for (String tag : reserving) {
            Meter meter = pin(tag);
            Customer customer = dueCustomerOf(meter, now);
            if (customer == null) {
                unpin(meter);
            } else {
                send(meter, customer, null, 0, 0)
                        .thenCompose(sent -> sent.answer() != null || sent.waitedInVain()
                                ? completedFuture(sent)
                                : restart(meter, customer).thenApply(done -> sent))
                        .whenComplete((sent, fault) -> unpin(meter));
            }
        }
    }

    private @Nullable Customer dueCustomerOf(Meter meter, long now) {
        synchronized (meter) {
            Meter.Run run = meter.run;
            Set<Meter.Reservation> open = meter.reservations != null ? meter.reservations : Set.of();
            for (Meter.Reservation forgotten :
                    open.stream().filter(each -> each.refersTo(null)).toList()) {
                open.remove(forgotten);
                meter.reserved -= forgotten.units;
            }
            if (run != null
                    && meter.reserved == 0
                    && run.onTheWire == 0
                    && now - run.answeredAtMicros > BoundedCounter.RESERVATION_MICROS) {
                // What it couldn't release has lapsed.
                meter.run = null;
            }
            if (!meter.hasReservations()) {
                reserving.remove(meter.tag);
                return null;
            }
            boolean isInStep =
                    run != null && run.reserved == meter.reserved && now - run.answeredAtMicros < RENEWAL_MICROS;
            if (isInStep || now - meter.sentAtMicros < Limit.SECOND_MICROS) {
                return null;
            }
            meter.sentAtMicros = now;
            return run != null
                    ? run.customer
                    : open.isEmpty() ? null : open.iterator().next().customer;
        }
    }
}
