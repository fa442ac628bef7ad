package dev.ratelimit.internal.region;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.format.Digests;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.LimitBucket;
import java.math.BigInteger;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** The regions' weights, and the fixed shares that follow from them. */
public record Shares(String home, Map<String, BigInteger> weights) {
    public static final int MAX_REGIONS = 16;

    /** Weights are reduced to lowest terms, so that 1:1 and 50:50 agree. */
    public Shares {
        BigInteger divisor = weights.values().stream().reduce(BigInteger.ZERO, BigInteger::gcd);
        weights = new TreeMap<>(weights);
        weights.replaceAll((region, weight) -> weight.divide(divisor));
    }

    public Set<String> regions() {
        return weights.keySet();
    }

    public Limit fixedPart(Limit whole, String region) {
        return whole.withSize(part(whole.count(), region), part(whole.burst(), region));
    }

    /** The units that rounding leaves over go to the largest remainders, and among equals by name. */
    private long part(long whole, String region) {
        BigInteger total = weights.values().stream().reduce(BigInteger.ZERO, BigInteger::add);
        Map<String, BigInteger[]> divisions = new TreeMap<>();
        weights.forEach((name, weight) ->
                divisions.put(name, weight.multiply(BigInteger.valueOf(whole)).divideAndRemainder(total)));
        long leftOver = whole
                - divisions.values().stream()
                        .mapToLong(division -> division[0].longValue())
                        .sum();
        boolean roundedUp = divisions.entrySet().stream()
                .sorted(Map.Entry.comparingByValue((a, b) -> b[1].compareTo(a[1])))
                .limit(leftOver)
                .anyMatch(entry -> entry.getKey().equals(region));
        return requireNonNull(divisions.get(region))[0].longValue() + (roundedUp ? 1 : 0);
    }

    /** This region's part of a global bucket. */
    public LimitBucket fixedBucket(LimitBucket whole) {
        Limit part = fixedPart(whole.limit(), home);
        return whole.withSize(part.count(), part.burst());
    }

    /**
     * As {@link #fixedBucket}, for a share that can move. Another limit or other weights get another loan book, since
     * the old one's sums don't hold for them.
     */
    public LimitBucket movingBucket(LimitBucket whole) {
        Limit limit = whole.limit();
        String id =
                Digests.of(whole.id() + " " + limit.count() + " " + limit.burst() + " " + this, Digests.BUCKET_CHARS);
        return whole.with(fixedPart(limit, home), new LimitBucket.Share(id, limit));
    }

    /** Regions agree if this text does. Part of the stored format. */
    @Override
    public String toString() {
        return weights.entrySet().stream()
                .map(entry -> entry.getKey() + "=" + entry.getValue())
                .collect(Collectors.joining(","));
    }
}
