/**
 * Divides a limit between callers, for {@code fair-by}, {@code weights} and {@code priorities}. Not API.
 *
 * <p>This package works out each call's member: whose share it comes from, its weight and its priority. The store's
 * algorithms {@code FairRate} and {@code FairSlots} then hold each member to their share.
 */
@NullMarked
package dev.ratelimit.internal.fairness;

import org.jspecify.annotations.NullMarked;
