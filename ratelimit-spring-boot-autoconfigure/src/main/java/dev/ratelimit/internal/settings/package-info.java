/** Binds and checks the application's properties. Not API. */
@NullMarked
package dev.ratelimit.internal.settings;

import org.jspecify.annotations.NullMarked;
