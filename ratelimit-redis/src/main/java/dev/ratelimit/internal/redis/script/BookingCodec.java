package dev.ratelimit.internal.redis.script;

import dev.ratelimit.internal.algorithm.WalletState;
import dev.ratelimit.internal.store.Booking;
import dev.ratelimit.internal.store.Receipt;
import dev.ratelimit.internal.store.WalletBucket;
import java.nio.ByteBuffer;
import java.util.List;

/** Packs a booking for {@code wallet.lua}, and reads its receipt. */
final class BookingCodec {

    private static final int FIXED_BYTES = 72;

    // The script numbers these in the same order.
    private static final List<Class<?>> PURPOSES = List.of(
            Booking.Use.class,
            Booking.Debt.class,
            Booking.Refund.class,
            Booking.Settlement.class,
            Booking.Grant.class,
            Booking.Revocation.class,
            Booking.Listing.class,
            Booking.Review.class);

    private BookingCodec() {}

    static int maxBytes(Booking booking) {
        int nameBytes = 2 * Long.BYTES + 3 * booking.customer().name().length();
        return FIXED_BYTES + nameBytes;
    }

    /** On a sharded server, the script can reach only the keys that have the caller's tag. */
    static void write(Booking booking, String caller, BatchKeys keys, boolean sharded, ByteBuffer out) {
        List<String> formers = booking.formerCallers(caller);
        String plainId = booking.wallet().plain().id();
        // First all that wallet-quick.lua reads.
        out.put((byte) PURPOSES.indexOf(booking.purpose().getClass()))
                .putShort(formers.isEmpty() ? 0 : keys.numberOf(caller, plainId))
                .putShort(formers.size() < 2 || sharded ? 0 : keys.numberOf(formers.get(1), plainId))
                .putDouble((double) booking.period().atMicros())
                .putDouble((double) booking.period().endMicros());
        out.putDouble((double) booking.tally().number())
                .putDouble((double) booking.tally().answeredUnits())
                .putLong(Long.reverseBytes(booking.tally().writer()))
                .put((byte) (booking.customer().anchor().isKnown() ? 1 : 0))
                .putDouble((double) booking.period().startMicros());
        writeFields(booking.purpose(), out);
        byte[] name = WalletState.storedName(booking.customer().name());
        out.putShort((short) name.length).put(name);
    }

    /** What all bookings of an allowance share. The second list of customers has the number after the first's. */
    static void write(WalletBucket wallet, BatchKeys keys, boolean sharded, ByteBuffer out) {
        List<Short> lists = sharded
                ? List.of((short) 0)
                : RedisKeys.CUSTOMER_LISTS.stream()
                        .map(name -> keys.numberOf(wallet.id(), name))
                        .toList();
        out.putDouble((double) wallet.keepMicros()).putShort(lists.get(0));
    }

    private static void writeFields(Booking.Purpose purpose, ByteBuffer out) {
        long first = 0;
        long second = 0;
        if (purpose instanceof Booking.Settlement settlement) {
            first = settlement.present().startMicros();
            second = settlement.present().endMicros();
        } else if (purpose instanceof Booking.Grant grant) {
            first = grant.id();
            second = grant.expiresAtMicros();
        } else if (purpose instanceof Booking.Revocation revocation) {
            first = revocation.id();
        } else if (purpose instanceof Booking.Listing listing) {
            first = listing.untilMicros();
        }
        out.putDouble((double) first).putDouble((double) second);
    }

    static Receipt readReceipt(ByteBuffer in) {
        return new Receipt(
                (long) in.getDouble(), (long) in.getDouble(), (long) in.getDouble(), (long) in.getDouble(), (long)
                        in.getDouble());
    }
}
