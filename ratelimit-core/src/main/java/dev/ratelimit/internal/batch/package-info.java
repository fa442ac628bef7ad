/** The way to one server of a shared store: its batches, its breaker and its probes. */
@NullMarked
package dev.ratelimit.internal.batch;

import org.jspecify.annotations.NullMarked;
