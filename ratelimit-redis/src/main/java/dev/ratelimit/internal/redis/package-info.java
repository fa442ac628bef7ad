/** What nodes share in Redis besides counts: heartbeats, overrides and regional loan books. Not API. */
@NullMarked
package dev.ratelimit.internal.redis;

import org.jspecify.annotations.NullMarked;
