/** The entrance for WebFlux. Nothing here blocks an event loop. */
@NullMarked
package dev.ratelimit.internal.webflux;

import org.jspecify.annotations.NullMarked;
