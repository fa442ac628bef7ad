/** The beans of billing. Not API. */
@NullMarked
package dev.ratelimit.internal.billing.wiring;

import org.jspecify.annotations.NullMarked;
