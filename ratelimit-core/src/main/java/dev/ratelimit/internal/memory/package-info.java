/** The algorithms in Java. Each has a Lua twin of the same name that gives the same answers. Not API. */
@NullMarked
package dev.ratelimit.internal.memory;

import org.jspecify.annotations.NullMarked;
