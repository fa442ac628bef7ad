/**
 * Serves a hot caller from tokens that this node has paid the store for ahead. Not API.
 *
 * <p>A lease is one caller's tokens on this node. They are bought in batches, and what is left of a batch goes back
 * when its time is over.
 */
@NullMarked
package dev.ratelimit.internal.lease;

import org.jspecify.annotations.NullMarked;
