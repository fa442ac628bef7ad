/** The beans of insight. Not API. */
@NullMarked
package dev.ratelimit.internal.insight.wiring;

import org.jspecify.annotations.NullMarked;
