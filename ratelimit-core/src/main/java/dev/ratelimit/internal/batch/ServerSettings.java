package dev.ratelimit.internal.batch;

import dev.ratelimit.internal.failure.Breaker;
import dev.ratelimit.internal.failure.GroupedTimeouts;
import dev.ratelimit.internal.store.CommandGrouping;
import java.time.Duration;
import java.util.concurrent.Executor;
import java.util.function.Function;
import java.util.function.LongConsumer;

/**
 * What every server of a shared store needs.
 *
 * @param breakers makes the breaker for a named server
 * @param latencyNanos is told the round trip of each batch
 * @param onConnected is told each time that a server has become usable
 * @param completer runs the completions of one reply, on the thread that read it
 */
public record ServerSettings(
        Duration timeout,
        GroupedTimeouts timeouts,
        Function<String, Breaker> breakers,
        LongConsumer latencyNanos,
        Runnable onConnected,
        Executor completer,
        CommandGrouping grouping) {}
