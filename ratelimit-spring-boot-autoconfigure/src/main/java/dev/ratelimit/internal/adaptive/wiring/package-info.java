/** The beans of adaptive limits. Not API. */
@NullMarked
package dev.ratelimit.internal.adaptive.wiring;

import org.jspecify.annotations.NullMarked;
