/** Summaries of who uses each rule, and what can be read from them. */
@NullMarked
package dev.ratelimit.internal.insight;

import org.jspecify.annotations.NullMarked;
