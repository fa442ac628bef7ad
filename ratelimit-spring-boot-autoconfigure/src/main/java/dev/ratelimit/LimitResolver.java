package dev.ratelimit;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Gives a customer limits of their own. Declare one as a bean. It is asked on every attempt, so cache what it reads.
 * If it throws, the attempt fails.
 */
@FunctionalInterface
public interface LimitResolver {

    /** Returns limits as in configuration, such as {@code "20/s, 5000/h"}, or null to leave them to the rule. */
    @Nullable
    String resolve(Request request);

    /** Who is asking, and under which rule. */
    interface Request {

        /** The name of the rule. */
        String getRule();

        /** The value of the key's first part: a user name, an API key, an address. */
        String getKey();

        /** Where {@link #getKey()} came from, such as {@code user} or {@code ip}; {@code key} if given in code. */
        String getKeySource();

        /** The values of all the key's parts. */
        List<String> getKeyParts();
    }
}
