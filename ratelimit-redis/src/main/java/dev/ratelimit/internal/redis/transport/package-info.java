/** How Redis is reached: connections, batching, probes and cluster routing. Not API. */
@NullMarked
package dev.ratelimit.internal.redis.transport;

import org.jspecify.annotations.NullMarked;
