package dev.ratelimit;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Gives a customer limits of their own. Declare one as a bean. It is asked on every attempt, so cache what it reads. It
 * may block, and never runs on an event loop. If it throws or returns no limit, the caller's plan or the rule applies.
 * Under a billed rule, the customer's last known limits do.
 *
 * <pre>{@code
 * LimitResolver contracts = request -> limitsByCustomer.get(request.getKey());
 * }</pre>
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

        /** The caller's plan: {@code anonymous} if they have neither a plan nor a login, and null if they have only a login. */
        default @Nullable String getPlan() {
            return null;
        }
    }
}
