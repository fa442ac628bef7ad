/**
 * Concurrency limits that each node finds for itself, and the choice of whom to shed. Not API.
 *
 * <ul>
 * <li>A <em>pool</em> enforces one rule's limit on this node, and gives each running call a <em>permit</em>.
 *     <em>Places</em> are the number of permits that the limit allows.
 * <li>A pool has no limit until it sees <em>evidence</em> of overload, such as latency that rises with concurrency, or
 *     a starved CPU.
 * <li>A <em>cut</em> is a trial of a lower limit, and a <em>round</em> is the measurement under one limit. If a cut
 *     makes calls faster, they had been queueing.
 * <li>The service's <em>width</em> is how many calls it works on at once. A <em>straggler</em> is a call that outlasts
 *     a round, such as a stream.
 * <li>The server's <em>backlog</em> is the requests that wait for a thread before any filter sees them.
 * </ul>
 *
 * <p>{@code AdaptivePools} is the extension, {@code AdaptivePool} admits calls, {@code LimitSearch} measures, and
 * {@code AdaptiveLimit} decides the limit.
 */
@NullMarked
package dev.ratelimit.internal.adaptive;

import org.jspecify.annotations.NullMarked;
