/** Answers that spare a call to Redis: leases and remembered refusals. Not API. */
@NullMarked
package dev.ratelimit.internal.local;

import org.jspecify.annotations.NullMarked;
