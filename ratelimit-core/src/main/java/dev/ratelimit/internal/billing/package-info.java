/**
 * Billing. It stores facts and derives the bill from them. Not API.
 *
 * <p>A <b>ledger</b> has a {@link CustomerRecord} for each customer. That holds their grants and their <b>periods</b>. A period is a
 * list of <b>segments</b>, each with its {@link Terms} and one number, the units used. A segment ends when anything changes that could
 * change the bill: the terms, a grant, an expiry or the day. {@link Split} is the one function that turns these facts into figures.
 *
 * <p>Requests don't touch the record. They add to a bounded counter, which is the number of the latest segment, under a ceiling that
 * {@link Counters} has worked out. To change anything else, {@link Ledger} stops the counter, reads it with the record, and writes both
 * back by compare-and-set.
 *
 * <p>{@link LedgerStore} stands between the engine and the store. A node's {@link Meter} knows what it has sent for one customer. What
 * the counter can't take, as in an outage, goes to the {@link Journal} and is booked from there.
 */
@NullMarked
package dev.ratelimit.internal.billing;

import org.jspecify.annotations.NullMarked;
