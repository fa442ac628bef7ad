package dev.ratelimit.internal.engine;

import java.util.function.LongSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * What an entrance wants charged under one rule. The parts are worked out only if the rule applies.
 *
 * @param price null for the rule's own cost, which a request pays once however often it meets the rule
 */
public record Charge(
        ActiveRule rule, Supplier<Caller> caller, @Nullable LongSupplier price) {}
