/** Finds the settings that can't have their effect in this application. Not API. */
@NullMarked
package dev.ratelimit.internal.audit;

import org.jspecify.annotations.NullMarked;
