package dev.ratelimit.internal.store;

/**
 * What a wallet says beside its reading: how the period stands after the step.
 *
 * @param units what the step has charged
 * @param unlistedUntilMicros above zero if the store has yet to list the customer, until then
 */
public record Receipt(long startMicros, long allowanceUsed, long overage, long units, long unlistedUntilMicros) {}
