/** Turns rules into claims, and verdicts into decisions. Not API. */
@NullMarked
package dev.ratelimit.internal.engine;

import org.jspecify.annotations.NullMarked;
