/** A rule's settings, as they are bound. Not API. */
@NullMarked
package dev.ratelimit.internal.settings;

import org.jspecify.annotations.NullMarked;
