/**
 * Holds the whole engine to the manual's promises, through many orders of events.
 *
 * <p>{@code EngineSimulationTest} runs a few nodes on one thread. A seed draws a {@code Setup}, and the {@code Script} sends requests
 * and breaks each node's {@code Network}. The {@code Judge} then reads only what was asked and answered. {@code Wiring} is the one
 * place that puts production classes together.
 */
package dev.ratelimit.simulation;
