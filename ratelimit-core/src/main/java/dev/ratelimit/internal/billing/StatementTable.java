package dev.ratelimit.internal.billing;

import dev.ratelimit.Statement;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A copy of the statements as plain rows, in a store that people can query. Its methods block, and throw if that is unavailable. */
public interface StatementTable {
    /** {@code tag} is the digest of the customer's name. */
    record Row(String tag, Statement statement) {}

    /**
     * Makes these all the rows of the customers whose tags come after {@code afterTag}, up to {@code lastTag}.
     *
     * @param lastTag null for no end
     * @param unreadable the tags of customers whose rows stay as they are
     */
    void replace(String ledger, String afterTag, @Nullable String lastTag, List<Row> rows, List<String> unreadable);

    void delete(String ledger, String tag);
}
