/** The clock that limits run on. Not API. */
@NullMarked
package dev.ratelimit.internal.time;

import org.jspecify.annotations.NullMarked;
