/** Opens the stores, and starts and stops the limiter's services. Not API. */
@NullMarked
package dev.ratelimit.internal.stores;

import org.jspecify.annotations.NullMarked;
