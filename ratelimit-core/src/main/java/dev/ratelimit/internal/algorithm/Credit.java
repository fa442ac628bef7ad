package dev.ratelimit.internal.algorithm;

import dev.ratelimit.internal.store.Booking;
import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.stream.Stream;

/** The grants in a wallet. The twin of {@code wallet-credit.lua}. Its lists are replaced and never changed, so copies share them. */
public final class Credit {

    public static final int MAX_OPEN_GRANTS = 100;
    public static final int MAX_KEPT_GRANTS = 1_000;
    static final int FIELDS = 6;
    private static final long REVOKED = 0;
    private static final Comparator<Grant> SPENDING_ORDER =
            Comparator.comparingLong(Grant::expiresAtMicros).thenComparingLong(Grant::serial);

    /** A revoked one has the expiry {@link #REVOKED}, so that no refund brings it back. */
    private record Grant(long id, long expiresAtMicros, long serial, long units, long left, long closedAtMicros) {

        Grant leaving(long newLeft) {
            return new Grant(id, expiresAtMicros, serial, units, newLeft, 0);
        }
    }

    private final long now;
    private long serial;
    // In the order of spending.
    private List<Grant> open = List.of();
    // Spent, expired or revoked, in the order of closing. They are kept so that an id is granted once, and for refunds.
    private List<Grant> closed = List.of();

    Credit(long now) {
        this.now = now;
    }

    /** A copy in which nothing has expired yet. */
    Credit at(long time) {
        Credit next = new Credit(time);
        next.serial = serial;
        next.open = open;
        next.closed = closed;
        return next;
    }

    void expire(long keepMicros) {
        while (!open.isEmpty() && open.get(0).expiresAtMicros() <= now) {
            close(open.get(0), open.get(0).expiresAtMicros());
        }
        if (!closed.isEmpty() && closed.get(0).closedAtMicros() + keepMicros <= now) {
            closed = closed.stream()
                    .dropWhile(grant -> grant.closedAtMicros() + keepMicros <= now)
                    .toList();
        }
    }

    long left() {
        return leftAfter(0);
    }

    long leftAfter(long micros) {
        long sum = 0;
        for (int i = 0; i < open.size(); i++) {
            sum += open.get(i).expiresAtMicros() > micros ? open.get(i).left() : 0;
        }
        return sum;
    }

    /** When the last grant will have closed. */
    long lastCloseMicros() {
        return !open.isEmpty()
                ? open.get(open.size() - 1).expiresAtMicros()
                : closed.isEmpty() ? 0 : closed.get(closed.size() - 1).closedAtMicros();
    }

    private Optional<Grant> find(long id) {
        return Stream.concat(open.stream(), closed.stream())
                .filter(grant -> grant.id() == id)
                .findFirst();
    }

    private static List<Grant> without(List<Grant> grants, Grant gone) {
        return grants.stream().filter(grant -> grant.id() != gone.id()).toList();
    }

    private void reopen(Grant grant) {
        List<Grant> next = new ArrayList<>(open);
        if (!next.removeIf(other -> other.id() == grant.id())) {
            closed = without(closed, grant);
        }
        next.add(grant);
        next.sort(SPENDING_ORDER);
        open = next;
    }

    private void close(Grant grant, long expiresAtMicros) {
        open = without(open, grant);
        closed = Stream.concat(
                        without(closed, grant).stream(),
                        Stream.of(new Grant(grant.id(), expiresAtMicros, grant.serial(), grant.units(), 0, now)))
                .toList();
    }

    Booking.GrantResult grant(long id, long units, long expiresAtMicros) {
        Grant known = find(id).orElse(null);
        if (known != null) {
            return known.units() == units ? Booking.GrantResult.KNOWN : Booking.GrantResult.OTHER_UNITS;
        }
        if (expiresAtMicros <= now) {
            return Booking.GrantResult.EXPIRED;
        }
        if (open.size() >= MAX_OPEN_GRANTS) {
            return Booking.GrantResult.TOO_MANY_OPEN;
        }
        if (size() >= MAX_KEPT_GRANTS) {
            return Booking.GrantResult.TOO_MANY_KEPT;
        }
        reopen(new Grant(id, expiresAtMicros, ++serial, units, units, 0));
        return Booking.GrantResult.ADDED;
    }

    long revoke(long id) {
        Optional<Grant> known = find(id);
        known.ifPresent(grant -> close(grant, REVOKED));
        return known.map(Grant::left).orElse(0L);
    }

    /** Takes up to so many units, tells of each grant's id and units, and gives how many it took. */
    long draw(long units, BiConsumer<Long, Long> paid) {
        long drawn = 0;
        while (drawn < units && !open.isEmpty()) {
            Grant first = open.get(0);
            long own = Math.min(units - drawn, first.left());
            if (own == first.left()) {
                close(first, first.expiresAtMicros());
            } else {
                reopen(first.leaving(first.left() - own));
            }
            paid.accept(first.id(), own);
            drawn += own;
        }
        return drawn;
    }

    /** Gives units back to the grant that paid. They lapse if that has expired or was revoked. */
    void restore(long id, long units) {
        find(id).filter(grant -> grant.expiresAtMicros() > now)
                .ifPresent(grant -> reopen(grant.leaving(grant.left() + units)));
    }

    int size() {
        return open.size() + closed.size();
    }

    void writeCountsTo(LongBuffer fields) {
        fields.put(open.size()).put(closed.size()).put(serial);
    }

    void writeOpenTo(LongBuffer fields) {
        open.forEach(grant -> write(grant, fields));
    }

    void writeClosedTo(LongBuffer fields) {
        closed.forEach(grant -> write(grant, fields));
    }

    private static void write(Grant grant, LongBuffer fields) {
        fields.put(grant.id()).put(grant.expiresAtMicros()).put(grant.serial());
        fields.put(grant.units()).put(grant.left()).put(grant.closedAtMicros());
    }

    void readOpenFrom(LongBuffer fields, long count, long lastSerial) {
        serial = lastSerial;
        open = read(fields, count);
    }

    void readClosedFrom(LongBuffer fields, long count) {
        closed = read(fields, count);
    }

    private static List<Grant> read(LongBuffer fields, long count) {
        List<Grant> grants = new ArrayList<>();
        for (long i = 0; i < count; i++) {
            grants.add(new Grant(fields.get(), fields.get(), fields.get(), fields.get(), fields.get(), fields.get()));
        }
        return grants;
    }
}
