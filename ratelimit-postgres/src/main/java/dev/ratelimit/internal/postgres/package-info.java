/** The store in PostgreSQL: rows and transactions, with no algorithm of its own. Not API. */
@NullMarked
package dev.ratelimit.internal.postgres;

import org.jspecify.annotations.NullMarked;
