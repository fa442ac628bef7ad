/** The store that nodes share, over any backend, and what spares it calls: leases and remembered refusals. */
@NullMarked
package dev.ratelimit.internal.shared;

import org.jspecify.annotations.NullMarked;
