/**
 * Holds the whole engine to the manual's promises, through many orders of events.
 *
 * <p>{@code EngineSimulationTest} runs a few nodes on one thread. A seed draws a {@code Setup}, and the {@code Script} sends requests
 * and breaks each node's {@code Network}. The {@code Judge} then reads only what was asked and answered. {@code Wiring} is the one
 * place that puts production classes together.
 *
 * <p>{@code ChangesSimulationTest} does the same for changes at run time. Its {@code ChangesScript} has operators work on nodes that
 * reach a {@code ChangesServer}, and holds each node's answers to the {@code ChangesModel}.
 */
package dev.ratelimit.simulation;
