/**
 * Support for the tests and the benchmarks: a clock, real servers on loopback, faults and application nodes. Each class
 * is in the lowest module that needs it, and the modules under {@code fixtures} pass it on to those above.
 */
@NullMarked
package dev.ratelimit.testing;

import org.jspecify.annotations.NullMarked;
