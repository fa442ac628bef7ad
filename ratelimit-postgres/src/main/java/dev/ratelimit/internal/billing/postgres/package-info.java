/** Billing's table in PostgreSQL. Not API. */
@NullMarked
package dev.ratelimit.internal.billing.postgres;

import org.jspecify.annotations.NullMarked;
