/** Properties, their validation, and the wiring. Only the auto-configuration's class name is API. */
@NullMarked
package dev.ratelimit.autoconfigure;

import org.jspecify.annotations.NullMarked;
