package dev.ratelimit;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Gives single customers their own limits, such as those in a contract. Declare one as a bean.
 *
 * <p>The limiter calls it for every limited call, so cache what it reads. It may block, because it never runs on an
 * event loop. If it throws, or returns text that is not a limit, the caller's plan or the rule's own limit applies.
 * Under a billed rule, the customer's last known limits apply instead.
 *
 * <pre>{@code
 * LimitResolver contracts = request -> limitsByCustomer.get(request.getKey());
 * }</pre>
 */
@FunctionalInterface
public interface LimitResolver {

    /**
     * Returns limits as you would write them in a rule, such as {@code "20/s, 5000/h"}. Null means that the caller's
     * plan or the rule's own limit applies.
     */
    @Nullable
    String resolve(Request request);

    /** Says who is calling, and under which rule. */
    interface Request {

        /** The name of the rule. */
        String getRule();

        /** The value of the key's first part, such as a user name, an API key or an address. */
        String getKey();

        /**
         * Where {@link #getKey()} came from, such as {@code user} or {@code ip}. It is {@code key} if your code gave
         * the value.
         */
        String getKeySource();

        /** The values of all the key's parts. */
        List<String> getKeyParts();

        /**
         * The caller's plan. If they have none, it is null for a logged-in user and {@code anonymous} for anyone else.
         */
        default @Nullable String getPlan() {
            return null;
        }
    }
}
