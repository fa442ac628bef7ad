/** Keys, batching and connections. Not API. */
@NullMarked
package dev.ratelimit.internal.redis;

import org.jspecify.annotations.NullMarked;
