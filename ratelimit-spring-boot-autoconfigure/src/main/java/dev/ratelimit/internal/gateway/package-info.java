/** The filter {@code RateLimited=NAME}, for both flavours of Spring Cloud Gateway. */
@NullMarked
package dev.ratelimit.internal.gateway;

import org.jspecify.annotations.NullMarked;
