/** The time limit, the circuit breaker and the failure policies. Not API. */
@NullMarked
package dev.ratelimit.internal.failure;

import org.jspecify.annotations.NullMarked;
