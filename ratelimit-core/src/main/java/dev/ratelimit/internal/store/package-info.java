/** What the engine asks of a store, and what it gets back. Not API. */
@NullMarked
package dev.ratelimit.internal.store;

import org.jspecify.annotations.NullMarked;
