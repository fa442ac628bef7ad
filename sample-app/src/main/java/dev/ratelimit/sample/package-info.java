/** An application that uses the starter as an outsider would. */
@NullMarked
package dev.ratelimit.sample;

import org.jspecify.annotations.NullMarked;
