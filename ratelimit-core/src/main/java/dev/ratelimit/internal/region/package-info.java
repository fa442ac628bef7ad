/**
 * Splits global limits between regions, and moves the shares towards demand. Not API.
 *
 * <ul>
 * <li>A region's <em>fixed share</em> is its part of a global limit by the configured weights.
 * <li>A <em>global bucket</em> is one caller under one global limit. A node <em>nominates</em> it for rebalancing when
 *     the caller comes near the region's share.
 * <li>A <em>loan</em> is a part of one region's fixed share that another may use for a time. The lender's record of it
 *     is an <em>offer</em>. A region's <em>loan book</em> holds both kinds for one global bucket, and its
 *     <em>terms</em> are the limits that follow from them.
 * <li>In a <em>round</em>, one node of a region reads the other regions' <em>reports</em> from the
 *     <em>coordinator</em>, updates the loan books, and posts its own report. It leaves a <em>summary</em> for the
 *     region's other nodes.
 * </ul>
 *
 * <p>{@code Regions} is the extension, {@code Rebalancer} runs a round, and {@code LoanBook} explains why the shares
 * never add up to more than the limit.
 */
@NullMarked
package dev.ratelimit.internal.region;

import org.jspecify.annotations.NullMarked;
