/** The beans of the login guard, and its check at start-up. Not API. */
@NullMarked
package dev.ratelimit.internal.login.wiring;

import org.jspecify.annotations.NullMarked;
