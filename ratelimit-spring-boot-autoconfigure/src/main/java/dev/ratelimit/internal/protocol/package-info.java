/** What the entrances beyond HTTP share. Not API. */
@NullMarked
package dev.ratelimit.internal.protocol;

import org.jspecify.annotations.NullMarked;
