/**
 * Summaries of who uses each rule, and what can be read from them. Not API.
 *
 * <ul>
 * <li>A <em>summary</em> ({@code Traffic}) is one rule's traffic on one node in one <em>step</em>, which is a minute or
 *     an hour. It has exact totals and some sketches.
 * <li>A <em>sketch</em> counts callers in bounded memory. It has a <em>row</em> for each heavy caller and for a sample
 *     of the others. A caller's <em>favour</em> is the sampling priority that follows from their digest.
 * <li>A <em>window</em> adds up the summaries of all nodes over some steps.
 * <li>The <em>totals</em> of all rules are one more summary for each step, so that an overview needs few reads.
 * <li>A <em>preview</em> replays a window's callers against other limits.
 * </ul>
 *
 * <p>{@code Insight} hears every decision, and {@code SummaryHistory} keeps the summaries and shares them through the
 * store.
 */
@NullMarked
package dev.ratelimit.internal.insight;

import org.jspecify.annotations.NullMarked;
