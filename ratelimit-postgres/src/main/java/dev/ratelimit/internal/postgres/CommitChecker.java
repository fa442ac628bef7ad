package dev.ratelimit.internal.postgres;

import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.store.Call;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.time.Duration;
import java.util.Iterator;
import java.util.Queue;

/**
 * Asks what became of late commits, and gives their calls the answers, so that a refused request can take back its
 * charge.
 */
public final class CommitChecker implements Service {
    private static final Duration INTERVAL = Duration.ofMillis(500);
    private static final String STATUS =
            "SELECT CASE WHEN " + LateCommit.SERVER_START_MICROS + " = ? THEN txid_status(?) END";

    private final Background background;
    private final Queue<LateCommit> commits;
    private final Periodic ticks = new Periodic("commits", this::check);

    public CommitChecker(Background background, PostgresServer server) {
        this.background = background;
        this.commits = server.lateCommits();
    }

    @Override
    public void start() {
        ticks.every(INTERVAL);
    }

    private void check() {
        for (Iterator<LateCommit> each = commits.iterator(); each.hasNext(); ) {
            LateCommit commit = each.next();
            String status = statusOf(commit);
            if (!status.equals("in progress")) {
                each.remove();
            }
            if (status.equals("committed")) {
                commit.answers().forEach(Call::complete);
            }
        }
    }

    private String statusOf(LateCommit commit) {
        return background.run(connection -> {
            try (PreparedStatement statement =
                            Database.run(connection, STATUS, commit.serverStartMicros(), commit.transactionId());
                    ResultSet row = statement.getResultSet()) {
                row.next();
                return requireNonNullElse(row.getString(1), "unknown");
            }
        });
    }

    @Override
    public void close() {
        ticks.close();
    }
}
