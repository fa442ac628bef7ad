/** Counts failed logins where Spring Security checks a password, over any protocol. Not API. */
@NullMarked
package dev.ratelimit.internal.login;

import org.jspecify.annotations.NullMarked;
