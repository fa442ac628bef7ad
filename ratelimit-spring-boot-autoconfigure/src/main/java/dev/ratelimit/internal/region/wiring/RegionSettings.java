package dev.ratelimit.internal.region.wiring;

import dev.ratelimit.internal.config.Values;
import dev.ratelimit.internal.region.Shares;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.settings.RateLimitProperties;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Duration;
import java.util.HashSet;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * The region's properties, checked.
 *
 * @param coordinator null for fixed shares
 */
record RegionSettings(Shares shares, @Nullable String coordinator, Duration rebalance) {
    private static final Pattern NAME = Pattern.compile("[a-z0-9][\\w.-]{0,63}");
    private static final Pattern WEIGHT = Pattern.compile("(\\d{1,9}(?:\\.\\d{1,6})?) ?(%?)");

    /** Null if no region is configured. */
    static @Nullable RegionSettings read(RateLimitProperties.Region typed) {
        String name = Values.optional(typed.name());
        String coordinator = Values.optional(typed.coordinator());
        if (name == null && typed.shares().isEmpty() && coordinator == null) {
            return null;
        }
        Map<String, BigInteger> weights = weights(typed.shares());
        if (name == null) {
            throw Values.invalid("region.name", "It is missing.", "Name this region, as in ratelimit.region.shares.");
        }
        String home = name.toLowerCase(Locale.ROOT);
        if (!weights.containsKey(home)) {
            throw Values.invalid(
                    "region.shares",
                    "The region " + Text.quote(name) + " is not among " + weights.keySet() + ".",
                    "Give it a weight, or correct ratelimit.region.name.");
        }
        return new RegionSettings(
                new Shares(home, weights),
                coordinator,
                Values.duration("region.rebalance", typed.rebalance(), Duration.ofMillis(100), Duration.ofMinutes(10)));
    }

    private static Map<String, BigInteger> weights(Map<String, String> typed) {
        Map<String, BigInteger> weights = new TreeMap<>();
        Set<String> units = new HashSet<>();
        typed.forEach((name, text) -> {
            String region = name.toLowerCase(Locale.ROOT);
            if (!NAME.matcher(region).matches()) {
                throw Values.invalid(
                        "region.shares",
                        Text.quote(name) + " is not a region's name.",
                        "Use up to 64 letters, digits and dashes.");
            }
            Matcher weight = WEIGHT.matcher(Text.plainSpaces(text));
            if (!weight.matches() || new BigDecimal(weight.group(1)).signum() == 0) {
                throw Values.invalid(
                        "region.shares." + name,
                        Text.quote(text) + " is not a weight.",
                        "Write a number above zero, such as 3, 0.6 or 60%.");
            }
            units.add(weight.group(2));
            weights.put(
                    region, new BigDecimal(weight.group(1)).movePointRight(6).toBigIntegerExact());
        });
        if (units.size() > 1) {
            throw Values.invalid("region.shares", "Only some of the weights are percentages.", "Write them all alike.");
        }
        if (weights.size() > Shares.MAX_REGIONS) {
            throw Values.invalid(
                    "region.shares",
                    "There are " + weights.size() + " regions.",
                    "Use at most " + Shares.MAX_REGIONS + ".");
        }
        return weights;
    }
}
