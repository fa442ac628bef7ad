/** What each request owes. Not API. */
@NullMarked
package dev.ratelimit.internal.account;

import org.jspecify.annotations.NullMarked;
