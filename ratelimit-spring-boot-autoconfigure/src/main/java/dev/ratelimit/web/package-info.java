/** Extension points for servlet applications. */
@NullMarked
package dev.ratelimit.web;

import org.jspecify.annotations.NullMarked;
