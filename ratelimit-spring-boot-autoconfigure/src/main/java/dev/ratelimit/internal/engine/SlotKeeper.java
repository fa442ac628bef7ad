package dev.ratelimit.internal.engine;

import com.github.benmanes.caffeine.cache.Caffeine;
import dev.ratelimit.internal.store.Meter;
import dev.ratelimit.internal.store.Periodic;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.Collections;
import java.util.Set;

/** Renews the slots of running work. A ticket that was dropped unclosed is forgotten once it is collected. */
final class SlotKeeper implements AutoCloseable {

    private static final Duration INTERVAL = Duration.of(Meter.SLOT_LIFE_MICROS / 3, ChronoUnit.MICROS);

    private final Set<Ticket> tickets = Collections.newSetFromMap(Caffeine.newBuilder()
            .weakKeys()
            .executor(Runnable::run)
            .<Ticket, Boolean>build()
            .asMap());
    private final Periodic renewer = new Periodic("slots", this::renew).every(INTERVAL);

    void keep(Ticket ticket) {
        tickets.add(ticket);
    }

    void renew() {
        tickets.removeIf(ticket -> !ticket.holdsSlots());
        tickets.forEach(Ticket::renewSlots);
    }

    @Override
    public void close() {
        renewer.close();
        tickets.forEach(Ticket::releaseSlots);
    }
}
