/** Runs a test's threads in many orders. The tests that use it are beside their code, and end in {@code OrdersTest}. */
package dev.ratelimit.threads;
