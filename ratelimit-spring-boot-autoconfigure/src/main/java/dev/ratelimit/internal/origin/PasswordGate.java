package dev.ratelimit.internal.origin;

import dev.ratelimit.internal.account.Entrance;
import dev.ratelimit.internal.account.Entry;

/** What an entrance asks before it lets a password be checked. The login feature implements it. */
public interface PasswordGate {
    /** Asks for a try at this name's password, under {@link Origin#loginRules}. */
    Entry enter(Entrance entrance, Origin origin, String name);
}
