/** Threads, and the order in which they start and stop. Not API. */
@NullMarked
package dev.ratelimit.internal.background;

import org.jspecify.annotations.NullMarked;
