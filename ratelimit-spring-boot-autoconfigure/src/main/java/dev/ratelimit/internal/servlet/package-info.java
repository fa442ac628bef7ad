/** The filter, matching, key sources, the client's address and the response. Not API. */
@NullMarked
package dev.ratelimit.internal.servlet;

import org.jspecify.annotations.NullMarked;
