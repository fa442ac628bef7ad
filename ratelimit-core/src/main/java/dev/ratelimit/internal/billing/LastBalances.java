package dev.ratelimit.internal.billing;

import java.util.Arrays;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * How each customer stood when this node last heard from the store. An outage counts down from there.
 *
 * <p>It is written on every decision, so it is one array of numbers of a fixed size. A customer has four places to go in, and when all
 * are taken, the one that was heard of longest ago gives way.
 */
final class LastBalances {
    private static final int MAX_CAPACITY = 100_000;
    private static final int WAYS = 4;
    private static final int LOCKS = 64;
    private static final int FIELDS = 9;
    private static final int HEARD_AT = 1;
    private static final int REVISION = 2;
    private static final int SHARED_TERMS = 256;

    /**
     * All reservations count as used here.
     *
     * @param terms null if the answer didn't tell them
     * @param ownReserved how much of that use was this node's reservations
     */
    record Seen(
            @Nullable Terms terms,
            long revision,
            long periodEndMicros,
            long allowanceUsed,
            long overage,
            long creditLeft,
            long creditUntilMicros,
            long ownReserved) {
        Seen under(Terms latest) {
            return latest.equals(terms)
                    ? this
                    : new Seen(
                            latest,
                            revision,
                            periodEndMicros,
                            allowanceUsed,
                            overage,
                            creditLeft,
                            creditUntilMicros,
                            ownReserved);
        }

        static Seen of(@Nullable Terms terms, Balance balance, long taken, long ownReserved) {
            long onCredit = Math.max(0, Math.min(balance.creditLeft(), taken - balance.allowanceLeft()));
            return new Seen(
                    terms,
                    balance.revision(),
                    balance.periodEndMicros(),
                    balance.allowanceUsed() + Math.min(taken, balance.allowanceLeft()),
                    balance.overage() + Math.max(0, Math.min(taken, balance.ceiling()) - balance.quota()),
                    balance.creditLeft() - onCredit,
                    balance.creditUntilMicros(),
                    ownReserved);
        }
    }

    private final int sets;
    private final long[] numbers;
    private final @Nullable Terms[] terms;
    // Most customers have the same terms, and so can share one object. Races are harmless.
    private final @Nullable Terms[] shared = new Terms[SHARED_TERMS];
    private final Object[] locks = Stream.generate(Object::new).limit(LOCKS).toArray();

    LastBalances(int capacity) {
        this.sets = Math.min(capacity, MAX_CAPACITY) / WAYS;
        this.numbers = new long[sets * WAYS * FIELDS];
        this.terms = new Terms[sets * WAYS];
    }

    /** Never zero, which marks a free place. */
    static long keyOf(String ledgerId, String tag) {
        long key = ledgerId.hashCode();
        for (int i = 0; i < tag.length(); i++) {
            key = (key ^ tag.charAt(i)) * 0x9E3779B97F4A7C15L;
        }
        return key | 1;
    }

    private int setOf(long key) {
        return (int) (((key >>> 32) * sets) >>> 32);
    }

    /** The key's own place, or else the one to take. */
    private int placeOf(long key, int set) {
        int place = set * WAYS;
        for (int way = place; way < (set + 1) * WAYS && numbers[place * FIELDS] != key; way++) {
            boolean isBetter = numbers[way * FIELDS] == key
                    || numbers[way * FIELDS + HEARD_AT] < numbers[place * FIELDS + HEARD_AT];
            place = isBetter ? way : place;
        }
        return place;
    }

    void put(long key, Seen seen, long nowMicros) {
        int set = setOf(key);
        synchronized (locks[set % LOCKS]) {
            int place = placeOf(key, set);
            int at = place * FIELDS;
            // Answers can overtake one another.
            if (numbers[at] == key && numbers[at + REVISION] > seen.revision()) {
                return;
            }
            Terms known = seen.terms();
            if (known == null ? numbers[at] != key : !known.equals(terms[place])) {
                terms[place] = known == null ? null : share(known);
            }
            numbers[at] = key;
            numbers[at + HEARD_AT] = nowMicros;
            numbers[at + REVISION] = seen.revision();
            numbers[at + 3] = seen.periodEndMicros();
            numbers[at + 4] = seen.allowanceUsed();
            numbers[at + 5] = seen.overage();
            numbers[at + 6] = seen.creditLeft();
            numbers[at + 7] = seen.creditUntilMicros();
            numbers[at + 8] = seen.ownReserved();
        }
    }

    Terms share(Terms own) {
        int slot = own.hashCode() & (SHARED_TERMS - 1);
        Terms known = shared[slot];
        if (own.equals(known)) {
            return known;
        }
        shared[slot] = own;
        return own;
    }

    @Nullable
    Seen get(long key) {
        int set = setOf(key);
        synchronized (locks[set % LOCKS]) {
            int place = placeOf(key, set);
            int at = place * FIELDS;
            return numbers[at] != key
                    ? null
                    : new Seen(
                            terms[place],
                            numbers[at + REVISION],
                            numbers[at + 3],
                            numbers[at + 4],
                            numbers[at + 5],
                            numbers[at + 6],
                            numbers[at + 7],
                            numbers[at + 8]);
        }
    }

    void remove(long key) {
        int set = setOf(key);
        synchronized (locks[set % LOCKS]) {
            int at = placeOf(key, set) * FIELDS;
            if (numbers[at] == key) {
                Arrays.fill(numbers, at, at + FIELDS, 0);
            }
        }
    }
}
