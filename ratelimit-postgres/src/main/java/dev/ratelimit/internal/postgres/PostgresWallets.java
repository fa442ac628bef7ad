package dev.ratelimit.internal.postgres;

import dev.ratelimit.internal.store.Wallets;
import dev.ratelimit.internal.time.MicroClock;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** Reads a rule's wallets along the primary key, each page in a short transaction that locks nothing. */
public record PostgresWallets(
        Background background, @Nullable MicroClock applicationClock) implements Wallets {

    @Override
    public Page page(String walletId, String after) {
        // No character of a digest comes after the tilde.
        return read(
                walletId,
                "id > ? AND id < ? ORDER BY id LIMIT " + PAGE_CUSTOMERS,
                Row.ofWallet(walletId, after),
                Row.ofWallet(walletId, "~"));
    }

    @Override
    public Page one(String walletId, String caller) {
        return read(walletId, "id = ?", Row.ofWallet(walletId, caller));
    }

    private Page read(String walletId, String condition, Object... values) {
        String sql = background.begin() + "SELECT id, state FROM "
                + background.schema().buckets() + " WHERE " + condition + "; COMMIT";
        int prefixChars = Row.ofWallet(walletId, "").length();
        return background.run(connection -> {
            try (PreparedStatement statement = Database.run(connection, sql, values)) {
                long databaseMicros = Database.nextRow(statement).getLong(1);
                TreeMap<String, byte[]> byCaller = new TreeMap<>();
                for (ResultSet rows = Database.nextRows(statement); rows.next(); ) {
                    byCaller.put(rows.getString(1).substring(prefixChars), rows.getBytes(2));
                }
                return new Page(
                        applicationClock == null ? databaseMicros : applicationClock.nowMicros(),
                        byCaller,
                        byCaller.size() < PAGE_CUSTOMERS ? null : byCaller.lastKey());
            }
        });
    }
}
