/** Measures the starter beside its peers, against real Redis on loopback. */
@NullMarked
package dev.ratelimit.bench;

import org.jspecify.annotations.NullMarked;
