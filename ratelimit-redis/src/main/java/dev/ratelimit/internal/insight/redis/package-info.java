/** Summaries of traffic in Redis. Not API. */
@NullMarked
package dev.ratelimit.internal.insight.redis;

import org.jspecify.annotations.NullMarked;
