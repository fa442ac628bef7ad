/** Splits global limits between regions, and moves the shares towards demand. */
@NullMarked
package dev.ratelimit.internal.region;

import org.jspecify.annotations.NullMarked;
