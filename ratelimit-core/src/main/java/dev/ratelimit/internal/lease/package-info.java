/**
 * Serves a hot caller from tokens that this node has paid the store for ahead. Not API.
 *
 * <p>A <em>lease</em> is one caller's tokens on this node. They are bought in <em>batches</em>, and what is left of a
 * batch goes back to the store when its time is over. Start reading at {@code Leases}.
 */
@NullMarked
package dev.ratelimit.internal.lease;

import org.jspecify.annotations.NullMarked;
