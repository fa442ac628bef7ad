/** Rules, limits and their grammar. Not API. */
@NullMarked
package dev.ratelimit.internal.rule;

import org.jspecify.annotations.NullMarked;
