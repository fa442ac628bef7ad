package dev.ratelimit.internal.shared;

import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.Booking;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Wallets;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The customers whom a sharded store has yet to list for the export. A wallet goes on asking until it has been told that its
 * customer is listed, so their next request makes up for one that is dropped here.
 */
final class Listings {

    private static final int AT_ONCE = 64;

    private record Key(String walletId, String caller) {}

    private final Backend backend;
    private final Wallets wallets;
    private final int capacity;
    private final Map<Key, Booking> waiting = new ConcurrentHashMap<>();

    Listings(Backend backend, Wallets wallets, int capacity) {
        this.backend = backend;
        this.wallets = wallets;
        this.capacity = capacity;
    }

    /** Returns true if there is something new to send. */
    boolean note(String caller, Booking booking, Reading reading) {
        long untilMicros = reading.receipt().unlistedUntilMicros();
        if (untilMicros == 0 || waiting.size() >= capacity) {
            return false;
        }
        Booking listing = booking.with(new Booking.Listing(untilMicros), Booking.Tally.NONE);
        return waiting.put(new Key(booking.id(), caller), listing) == null;
    }

    /** It blocks. */
    void send() {
        List<CompletableFuture<?>> sent = new ArrayList<>();
        for (Iterator<Map.Entry<Key, Booking>> all = waiting.entrySet().iterator(); all.hasNext(); ) {
            Map.Entry<Key, Booking> next = all.next();
            sent.add(send(next.getKey(), next.getValue()));
            if (sent.size() == AT_ONCE || !all.hasNext()) {
                sent.forEach(CompletableFuture::join);
                sent.clear();
            }
        }
    }

    private CompletableFuture<?> send(Key key, Booking listing) {
        return wallets.list(key.walletId(), key.caller(), ((Booking.Listing) listing.purpose()).untilMicros())
                .thenCompose(listed -> backend.submit(listing.command(key.caller(), 0)))
                .handle((told, unavailable) -> told != null && waiting.remove(key, listing));
    }
}
