/** Who is calling. Not API. */
@NullMarked
package dev.ratelimit.internal.caller;

import org.jspecify.annotations.NullMarked;
