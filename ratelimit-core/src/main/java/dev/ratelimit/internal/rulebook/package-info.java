/** The rules in force, and what they ask of a caller. Not API. */
@NullMarked
package dev.ratelimit.internal.rulebook;

import org.jspecify.annotations.NullMarked;
