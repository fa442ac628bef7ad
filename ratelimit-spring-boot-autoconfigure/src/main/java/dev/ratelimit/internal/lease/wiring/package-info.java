/** The beans of leases. Not API. */
@NullMarked
package dev.ratelimit.internal.lease.wiring;

import org.jspecify.annotations.NullMarked;
