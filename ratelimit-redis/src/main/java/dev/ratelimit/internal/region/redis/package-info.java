/** What regions keep in Redis. Not API. */
@NullMarked
package dev.ratelimit.internal.region.redis;

import org.jspecify.annotations.NullMarked;
