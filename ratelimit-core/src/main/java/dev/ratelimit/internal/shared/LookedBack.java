package dev.ratelimit.internal.shared;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Booking;
import java.util.Objects;
import java.util.function.Supplier;
import org.springframework.util.function.SingletonSupplier;

/**
 * Remembers whose plain buckets a wallet has just taken in. They hold something only while a rule is being switched to billed, and
 * reading them costs a shared store a fifth of a decision. So a busy customer's are read once in a while.
 */
final class LookedBack {

    private static final int PLACES = 65_536;
    private static final long WHILE_MICROS = 10 * Limit.SECOND_MICROS;

    // Races are harmless: a mark that is lost costs one more look.
    private final Supplier<int[]> marks = SingletonSupplier.of(() -> new int[PLACES]);

    private static int placeOf(String caller, Booking booking) {
        return (caller.hashCode() + booking.id().hashCode()) & (PLACES - 1);
    }

    private static int markOf(String caller, Booking booking) {
        long whose = 31L * caller.hashCode()
                + booking.wallet().plain().id().hashCode()
                + Objects.hashCode(booking.customer().formerCaller());
        return Long.hashCode((whose * 1_000_003 + booking.period().atMicros() / WHILE_MICROS) * 0x9E3779B97F4A7C15L)
                | 1;
    }

    Booking.Purpose purposeOf(String caller, Booking booking) {
        return booking.purpose() instanceof Booking.Use
                        && marks.get()[placeOf(caller, booking)] == markOf(caller, booking)
                ? new Booking.Use(false)
                : booking.purpose();
    }

    void answered(String caller, Booking booking) {
        if (booking.purpose() instanceof Booking.Use use && use.looksBack()) {
            marks.get()[placeOf(caller, booking)] = markOf(caller, booking);
        }
    }
}
