/** The public API. Nothing under {@code dev.ratelimit.internal} is API: it may change in any release. */
@NullMarked
package dev.ratelimit;

import org.jspecify.annotations.NullMarked;
