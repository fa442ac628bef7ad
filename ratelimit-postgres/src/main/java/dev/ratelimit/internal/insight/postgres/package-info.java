/** Summaries of traffic in PostgreSQL. Not API. */
@NullMarked
package dev.ratelimit.internal.insight.postgres;

import org.jspecify.annotations.NullMarked;
