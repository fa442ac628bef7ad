/**
 * Divides a limit between callers, for {@code fair-by}, {@code weights} and {@code priorities}. Not API.
 *
 * <p>A <em>member</em> is one party that has a share of the limit. It has a <em>weight</em> from its plan, and a
 * <em>rank</em>, which is the number of priorities above its own. There is <em>contention</em> if more than one member
 * has asked lately, and without it a member may take the whole limit.
 *
 * <p>{@code FairShares} works out each call's member. A {@code FairBucket} then goes to the store beside each limit, where
 * {@code FairRate} or {@code FairSlots} holds the member to their share. On Redis their twins in Lua do.
 */
@NullMarked
package dev.ratelimit.internal.fairness;

import org.jspecify.annotations.NullMarked;
