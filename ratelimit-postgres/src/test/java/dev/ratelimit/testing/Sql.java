package dev.ratelimit.testing;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;

/** Runs statements as the superuser, each time on a connection of its own. */
public record Sql(String url) {
    public static Sql at(int port) {
        return new Sql(withoutLogin(port) + "?user=postgres");
    }

    public static String withoutLogin(int port) {
        return "jdbc:postgresql://127.0.0.1:" + port + "/postgres";
    }

    public Connection open() throws SQLException {
        return DriverManager.getConnection(url);
    }

    /** The first column of the first statement's rows. */
    public List<String> run(String sql) {
        try (Connection connection = open();
                Statement statement = connection.createStatement()) {
            List<String> values = new ArrayList<>();
            if (statement.execute(sql)) {
                for (ResultSet rows = statement.getResultSet(); rows.next(); ) {
                    values.add(rows.getString(1));
                }
            }
            return values;
        } catch (SQLException e) {
            throw new IllegalStateException(e);
        }
    }

    public long number(String query) {
        return Long.parseLong(run(query).get(0));
    }
}
