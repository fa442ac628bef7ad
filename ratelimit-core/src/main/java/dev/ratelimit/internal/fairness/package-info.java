/**
 * Divides a limit between callers, for {@code fair-by}, {@code weights} and {@code priorities}. Not API.
 *
 * <p>A <em>member</em> is one party that has a share of the limit. It has a <em>weight</em> from its plan, and a
 * <em>rank</em>, which is the number of priorities above its own. There is <em>contention</em> if more than one member
 * has asked lately, and without it a member may take the whole limit.
 *
 * <p>This package works out each call's member. The store's algorithms {@code FairRate} and {@code FairSlots} then hold
 * each member to their share.
 */
@NullMarked
package dev.ratelimit.internal.fairness;

import org.jspecify.annotations.NullMarked;
