/** Matching, addresses, headers and bodies, for any web stack. Not API. */
@NullMarked
package dev.ratelimit.internal.http;

import org.jspecify.annotations.NullMarked;
