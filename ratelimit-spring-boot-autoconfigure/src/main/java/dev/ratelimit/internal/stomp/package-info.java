/** The entrance for STOMP. Not API. */
@NullMarked
package dev.ratelimit.internal.stomp;

import org.jspecify.annotations.NullMarked;
