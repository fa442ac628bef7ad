package dev.ratelimit.internal.store;

import java.util.ArrayList;
import java.util.List;

/** What a wallet says beside its reading: how the period stands, and what paid for the step's units. */
public final class Receipt {

    /** Any other payer is the id of a grant. */
    public static final long ALLOWANCE = -1;

    public static final long OVERAGE = -2;

    public record Part(long payer, long units) {}

    /**
     * The period after the step.
     *
     * @param unlistedUntilMicros above zero if the store has yet to list the customer, until then
     */
    public record Standing(long startMicros, long allowanceUsed, long overage, long unlistedUntilMicros) {}

    private final Standing standing;
    // In the order of spending. Guarded by this.
    private final List<Part> unrefunded;

    /** It keeps and changes the list, which is empty if nothing was charged. */
    public Receipt(Standing standing, List<Part> paid) {
        this.standing = standing;
        this.unrefunded = paid;
    }

    public Standing standing() {
        return standing;
    }

    public synchronized long units() {
        long sum = 0;
        for (Part part : unrefunded) {
            sum += part.units();
        }
        return sum;
    }

    synchronized long unitsOfOverage() {
        return unrefunded.stream()
                .filter(part -> part.payer() == OVERAGE)
                .mapToLong(Part::units)
                .sum();
    }

    /** Gives what paid for the last so many units, in the opposite order, and gives none of them again. */
    synchronized List<Part> takeBack(long units) {
        List<Part> taken = new ArrayList<>(1);
        for (long left = units; left > 0 && !unrefunded.isEmpty(); ) {
            Part last = unrefunded.remove(unrefunded.size() - 1);
            long own = Math.min(left, last.units());
            if (own < last.units()) {
                unrefunded.add(new Part(last.payer(), last.units() - own));
            }
            taken.add(new Part(last.payer(), own));
            left -= own;
        }
        return taken;
    }
}
