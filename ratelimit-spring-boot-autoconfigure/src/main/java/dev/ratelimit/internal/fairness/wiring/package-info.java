/** The beans of fair shares. Not API. */
@NullMarked
package dev.ratelimit.internal.fairness.wiring;

import org.jspecify.annotations.NullMarked;
