/** How an entrance finds the request that its work is for, on any thread. Not API. */
@NullMarked
package dev.ratelimit.internal.origin;

import org.jspecify.annotations.NullMarked;
