/** What is said to Redis: scripts, keys, and the packing of commands. Not API. */
@NullMarked
package dev.ratelimit.internal.redis.script;

import org.jspecify.annotations.NullMarked;
