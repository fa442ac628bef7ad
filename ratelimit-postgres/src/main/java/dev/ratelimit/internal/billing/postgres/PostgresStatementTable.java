package dev.ratelimit.internal.billing.postgres;

import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.Statement;
import dev.ratelimit.internal.billing.StatementTable;
import dev.ratelimit.internal.postgres.Background;
import dev.ratelimit.internal.postgres.Database;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Keeps {@code ratelimit_statements}. It is made at its first use, so an application that bills nothing never needs it. */
public final class PostgresStatementTable implements StatementTable {
    private static final String FILE = "dev/ratelimit/postgres/statements.sql";
    private static final String NAME = "statements";
    private static final String CHANGING =
            "period_end, plan, allowance, used, credit_used, overage, excess, adjusted, credit_left, days, final";

    private final Background background;

    public PostgresStatementTable(Background background) {
        this.background = background;
    }

    @Override
    public void replace(
            String ledger, String afterTag, @Nullable String lastTag, List<Row> rows, List<String> unreadable) {
        String table = background.schema().table(NAME);
        // In the order of the ids, so that two nodes can't deadlock. A final row never changes, so a slower node can't
        // undo it.
        String sql = background.begin()
                + "INSERT INTO " + table + " AS s (ledger, id, customer_digest, customer, period_start, " + CHANGING
                + ")"
                + " SELECT ?, id::uuid, tag, customer, starts::timestamptz, ends::timestamptz, plan, allowance::bigint, used::bigint,"
                + " credit::bigint, overage::bigint, excess::bigint, adjusted::bigint, remaining::bigint, days::jsonb, final::boolean"
                + " FROM unnest(" + String.join(", ", Collections.nCopies(15, "?::text[]")) + ")"
                + " AS given (id, tag, customer, starts, ends, plan, allowance, used, credit, overage, excess, adjusted, remaining, days, final)"
                + " WHERE NOT EXISTS (SELECT FROM " + table
                + " done WHERE done.id = given.id::uuid AND done.final) ORDER BY id"
                + " ON CONFLICT (id) DO UPDATE SET (" + CHANGING + ") = ("
                + CHANGING.replaceAll("(\\w+)", "excluded.$1") + ")"
                + " WHERE NOT s.final AND (" + CHANGING.replaceAll("(\\w+)", "s.$1") + ") IS DISTINCT FROM ("
                + CHANGING.replaceAll("(\\w+)", "excluded.$1") + ");"
                + "DELETE FROM " + table + " WHERE ledger = ? AND customer_digest > ? AND customer_digest <= ?"
                + " AND id <> ALL (?::uuid[]) AND customer_digest <> ALL (?); COMMIT";
        List<List<@Nullable String>> cells =
                rows.stream().map(PostgresStatementTable::cellsOf).toList();
        List<Object> values = new ArrayList<>(List.of(ledger));
        IntStream.range(0, 15)
                .forEach(column ->
                        values.add(cells.stream().map(row -> row.get(column)).toArray(String[]::new)));
        // No character of a digest comes after the tilde.
        values.addAll(List.of(
                ledger, afterTag, requireNonNullElse(lastTag, "~"), values.get(1), unreadable.toArray(String[]::new)));
        background.run(connection -> {
            background.ensure(connection, NAME, FILE);
            Database.run(connection, sql, values.toArray()).close();
            return true;
        });
    }

    private static List<@Nullable String> cellsOf(Row row) {
        Statement statement = row.statement();
        return Arrays.asList(
                statement.getId(),
                row.tag(),
                withoutNul(statement.getCustomer()),
                statement.getStart().toString(),
                statement.getEnd().toString(),
                statement.getPlan() == null ? null : withoutNul(statement.getPlan()),
                statement.getAllowance() == Long.MAX_VALUE ? null : Long.toString(statement.getAllowance()),
                Long.toString(statement.getUsed()),
                Long.toString(statement.getCreditUsed()),
                Long.toString(statement.getOverage()),
                Long.toString(statement.getExcess()),
                Long.toString(statement.getAdjusted()),
                Long.toString(statement.getCreditLeft()),
                statement.getDays().entrySet().stream()
                        .map(day -> '"' + day.getKey().toString() + "\":" + day.getValue())
                        .collect(Collectors.joining(",", "{", "}")),
                Boolean.toString(statement.isFinal()));
    }

    /** PostgreSQL's text can't hold it. */
    private static String withoutNul(String text) {
        return text.replace('\0', '\ufffd');
    }

    @Override
    public void delete(String ledger, String tag) {
        String sql = background.begin() + "DELETE FROM " + background.schema().table(NAME)
                + " WHERE ledger = ? AND customer_digest = ?; COMMIT";
        background.run(connection -> {
            if (background.schema().has(connection, NAME)) {
                Database.run(connection, sql, ledger, tag).close();
            }
            return true;
        });
    }
}
