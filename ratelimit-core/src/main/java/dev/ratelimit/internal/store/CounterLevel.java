package dev.ratelimit.internal.store;

/**
 * How full a {@link CounterBucket} is. Its size may differ from its limit's.
 *
 * @param beyond the units that were taken after the quota was spent. Giving them back brings no quota.
 * @param cycle a threshold is announced once for each value of this
 */
public record CounterLevel(long used, long size, long beyond, long cycle) implements Reading.Detail {}
