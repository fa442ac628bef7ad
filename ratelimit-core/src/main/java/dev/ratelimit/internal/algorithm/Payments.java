package dev.ratelimit.internal.algorithm;

import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/**
 * What has paid for the units of the periods that are not final, in the order of paying, so that a refund can undo the latest. Below them
 * all lies the allowance, so a customer who stays within that has none.
 */
record Payments(List<Payment> all) {

    static final Payments NONE = new Payments(List.of());
    /** Any other payer is the id of a grant. Part of the stored format. */
    static final long ALLOWANCE = -1;

    static final long OVERAGE = -2;
    static final int FIELDS = 3;
    private static final int CAPACITY = 256;

    record Payment(long periodStartMicros, long payer, long units) {}

    Payments with(long periodStartMicros, long payer, long units) {
        if (units == 0 || (payer == ALLOWANCE && all.isEmpty())) {
            return this;
        }
        List<Payment> next = new ArrayList<>(all);
        Payment last = all.isEmpty() ? null : all.get(all.size() - 1);
        if (last != null && last.periodStartMicros() == periodStartMicros && last.payer() == payer) {
            next.set(all.size() - 1, new Payment(periodStartMicros, payer, last.units() + units));
        } else {
            next.add(new Payment(periodStartMicros, payer, units));
        }
        return new Payments(next.size() > CAPACITY ? List.copyOf(next.subList(1, next.size())) : next);
    }

    /** Takes off the period's latest units, as far as it has them, and tells of each payer's. */
    Payments without(long periodStartMicros, long units, Consumer<Payment> undone) {
        List<Payment> next = new ArrayList<>(all);
        long left = units;
        for (int i = next.size() - 1; i >= 0 && left > 0; i--) {
            if (next.get(i).periodStartMicros() == periodStartMicros) {
                Payment latest = next.remove(i);
                long own = Math.min(left, latest.units());
                if (own < latest.units()) {
                    next.add(i, new Payment(periodStartMicros, latest.payer(), latest.units() - own));
                }
                undone.accept(new Payment(periodStartMicros, latest.payer(), own));
                left -= own;
            }
        }
        return new Payments(next);
    }

    Payments since(long startMicros) {
        return new Payments(all.stream()
                .filter(payment -> payment.periodStartMicros() >= startMicros)
                .toList());
    }

    void writeTo(LongBuffer fields) {
        all.forEach(payment ->
                fields.put(payment.periodStartMicros()).put(payment.payer()).put(payment.units()));
    }

    static Payments readFrom(LongBuffer fields, long count) {
        List<Payment> all = new ArrayList<>();
        for (long i = 0; i < count; i++) {
            all.add(new Payment(fields.get(), fields.get(), fields.get()));
        }
        return new Payments(all);
    }
}
