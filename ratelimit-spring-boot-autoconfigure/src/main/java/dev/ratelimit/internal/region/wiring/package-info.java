/** The settings and beans of regions. Not API. */
@NullMarked
package dev.ratelimit.internal.region.wiring;

import org.jspecify.annotations.NullMarked;
