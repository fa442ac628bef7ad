/** The store in this JVM's memory, which is also the local fallback of a shared store. Not API. */
@NullMarked
package dev.ratelimit.internal.memory;

import org.jspecify.annotations.NullMarked;
