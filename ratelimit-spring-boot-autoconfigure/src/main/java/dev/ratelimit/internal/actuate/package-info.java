/** Health, metrics and the endpoint. */
@NullMarked
package dev.ratelimit.internal.actuate;

import org.jspecify.annotations.NullMarked;
