/** Names that are part of the stored format. Not API. */
@NullMarked
package dev.ratelimit.internal.format;

import org.jspecify.annotations.NullMarked;
