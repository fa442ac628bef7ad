/** Limits that each node finds for itself, and who is shed when they are not enough. */
@NullMarked
package dev.ratelimit.internal.adaptive;

import org.jspecify.annotations.NullMarked;
