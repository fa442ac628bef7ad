/** The arithmetic of each kind of bucket, which the Lua files mirror. Not API. */
@NullMarked
package dev.ratelimit.internal.algorithm;

import org.jspecify.annotations.NullMarked;
