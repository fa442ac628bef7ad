package dev.ratelimit.internal.region;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.Extension;
import dev.ratelimit.internal.store.Layer;
import dev.ratelimit.internal.store.LimitBucket;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Cuts each global limit down to this region's share.
 *
 * @param shares null if no region is configured
 * @param moving null unless there is a coordinator
 * @param canMove whether a rule is in the store in which shares move
 */
public record Regions(@Nullable Shares shares, @Nullable MovingShares moving, Predicate<Rule> canMove)
        implements Extension {

    @Override
    public boolean appliesTo(Rule rule) {
        return GlobalRule.isGlobal(rule);
    }

    @Override
    public List<LimitBucket> bucketsOf(Rule rule, List<Limit> limits, List<LimitBucket> plain) {
        Shares own = requireNonNull(shares);
        return plain.stream()
                .map(whole -> layerOf(rule) == null ? own.fixedBucket(whole) : own.movingBucket(whole))
                .toList();
    }

    @Override
    public @Nullable Layer layerOf(Rule rule) {
        return canMove.test(rule) ? moving : null;
    }
}
