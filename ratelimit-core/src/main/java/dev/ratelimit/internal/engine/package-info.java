/** Takes claims to a final decision: routing, waiting, the upkeep of slots, and events. Not API. */
@NullMarked
package dev.ratelimit.internal.engine;

import org.jspecify.annotations.NullMarked;
