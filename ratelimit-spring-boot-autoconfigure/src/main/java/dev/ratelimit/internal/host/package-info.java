/** Finds out what the application has, and keeps the starter from changing it. Not API. */
@NullMarked
package dev.ratelimit.internal.host;

import org.jspecify.annotations.NullMarked;
