/** Paces the listeners of queues, which hold a message until it is handled: JMS, RabbitMQ and Kafka's share groups. Not API. */
@NullMarked
package dev.ratelimit.internal.queue;

import org.jspecify.annotations.NullMarked;
