/** The annotation. Not API. */
@NullMarked
package dev.ratelimit.internal.aspect;

import org.jspecify.annotations.NullMarked;
