/** Real Redis servers, faults and application nodes, for the tests and the benchmarks. All on loopback. */
@NullMarked
package dev.ratelimit.testing;

import org.jspecify.annotations.NullMarked;
