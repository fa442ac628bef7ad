package dev.ratelimit.internal.postgres;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Text;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.core.io.ClassPathResource;

/**
 * Names the tables, and makes them.
 *
 * @param quotedName null for the connection's schema
 */
public record Schema(@Nullable String quotedName, boolean initializes) {
    static final String FILE = "dev/ratelimit/postgres/schema.sql";
    // "ratelimi" in ASCII. Two nodes that create one table at once would otherwise fail, IF NOT EXISTS or not.
    private static final long CREATION_LOCK = 0x726174656C696D69L;

    public static Schema of(@Nullable String name, boolean initializes) {
        if (name != null && !name.matches("\\w[\\w-]{0,62}")) {
            throw new InvalidSettingException(
                    Text.quote(name) + " is not a schema's name.",
                    "Use up to 63 letters, digits, dashes and underscores, with no quotes.");
        }
        return new Schema(name == null ? null : '"' + name + '"', initializes);
    }

    public String table(String name) {
        return (quotedName == null ? "" : quotedName + ".") + "ratelimit_" + name;
    }

    public String buckets() {
        return table("buckets");
    }

    String nodes() {
        return table("nodes");
    }

    String overrides() {
        return table("overrides");
    }

    /** It changes nothing if the tables are there, so their user needs no right to create any. */
    void ensure(Connection connection, Database database) throws SQLException {
        ensure(connection, database, List.of("buckets", "nodes", "overrides"), FILE);
    }

    void ensure(Connection connection, Database database, List<String> tables, String file) throws SQLException {
        if (hasAll(connection, tables)) {
            return;
        }
        if (!initializes) {
            throw new SQLException(
                    "There is no " + tables.stream().map(this::table).collect(Collectors.joining(" or ")),
                    Problems.UNDEFINED_TABLE);
        }
        Database.run(connection, database.begin(0) + "SELECT pg_advisory_xact_lock(" + CREATION_LOCK + ")")
                .close();
        if (quotedName != null) {
            // Even with IF NOT EXISTS, this needs a right in the database.
            if (!holds(connection, "SELECT to_regnamespace(?) IS NOT NULL", quotedName)) {
                Database.run(connection, "CREATE SCHEMA IF NOT EXISTS " + quotedName)
                        .close();
            }
            Database.run(connection, "SET LOCAL search_path = " + quotedName).close();
        }
        // Making an index that exists would still lock its table against the nodes that use it.
        Database.run(connection, (hasAll(connection, tables) ? "" : script(file)) + "COMMIT")
                .close();
    }

    /** The schema in which the connection finds the tables now, if it does. */
    @Nullable
    String holderOfTables(Connection connection) throws SQLException {
        try (PreparedStatement statement = Database.run(
                        connection,
                        "SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = to_regclass(?)",
                        buckets());
                ResultSet row = statement.getResultSet()) {
            return row.next() ? row.getString(1) : null;
        }
    }

    public boolean has(Connection connection, String table) throws SQLException {
        return hasAll(connection, List.of(table));
    }

    private boolean hasAll(Connection connection, List<String> tables) throws SQLException {
        return holds(connection, "SELECT bool_and(to_regclass(name) IS NOT NULL) FROM unnest(?::text[]) name", (Object)
                tables.stream().map(this::table).toArray(String[]::new));
    }

    private static boolean holds(Connection connection, String query, Object... values) throws SQLException {
        try (PreparedStatement statement = Database.run(connection, query, values);
                ResultSet row = statement.getResultSet()) {
            return row.next() && row.getBoolean(1);
        }
    }

    private static String script(String file) {
        try {
            return new ClassPathResource(file, Schema.class.getClassLoader())
                    .getContentAsString(StandardCharsets.UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
