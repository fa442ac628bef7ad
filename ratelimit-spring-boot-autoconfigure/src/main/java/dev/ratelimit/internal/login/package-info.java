/**
 * Counts failed logins where Spring Security checks a password, over any protocol. Not API.
 *
 * <p>A <em>guess</em> is a name and a password that an authentication manager is asked about. Before the check, it takes
 * a <em>try</em> under each rule with {@code count: failed-logins}. The try is only reserved, and is charged if the
 * password is rejected. {@code GuardedManagers} puts {@code LoginGuard} in front of the managers, and {@code
 * LastGuesses} makes one try of a guess that goes to several of them.
 */
@NullMarked
package dev.ratelimit.internal.login;

import org.jspecify.annotations.NullMarked;
