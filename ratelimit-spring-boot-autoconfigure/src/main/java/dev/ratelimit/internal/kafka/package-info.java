/** Paces Kafka listeners. Not API. */
@NullMarked
package dev.ratelimit.internal.kafka;

import org.jspecify.annotations.NullMarked;
