package dev.ratelimit.internal.adaptive;

/**
 * What a pool did under one limit.
 *
 * @param load without the stragglers
 * @param stragglers the calls that ran all through the round, such as streams, which no limit has a hold on
 * @param computing how many calls had a processor or waited for one, on average
 */
public record Round(Load load, int stragglers, double computing) {}
