/** The store that nodes share, over any backend, with its heartbeat and the refusals that it remembers. Not API. */
@NullMarked
package dev.ratelimit.internal.shared;

import org.jspecify.annotations.NullMarked;
