/** The entrance for code. Not API. */
@NullMarked
package dev.ratelimit.internal.api;

import org.jspecify.annotations.NullMarked;
