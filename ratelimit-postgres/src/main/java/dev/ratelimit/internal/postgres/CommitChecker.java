package dev.ratelimit.internal.postgres;

import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.store.Call;
import java.time.Duration;
import java.util.Iterator;
import java.util.Queue;

/**
 * Asks what became of late commits, and gives their calls the answers, so that a refused request can take back its
 * charge.
 */
public final class CommitChecker implements Service {
    private static final Duration INTERVAL = Duration.ofMillis(500);

    private final Background background;
    private final Database database;
    private final Queue<LateCommit> commits;
    private final Periodic ticks = new Periodic("commits", this::check);

    public CommitChecker(Background background, PostgresServer server) {
        this.background = background;
        this.database = server.database();
        this.commits = server.lateCommits();
    }

    @Override
    public void start() {
        ticks.every(INTERVAL);
    }

    /** A commit that is still under way fails the check, and stays for the next. */
    private void check() {
        for (Iterator<LateCommit> each = commits.iterator(); each.hasNext(); ) {
            LateCommit commit = each.next();
            boolean hasLanded = background.run(connection -> commit.receipt().hasLanded(database, connection));
            each.remove();
            if (hasLanded) {
                commit.answers().forEach(Call::complete);
            }
        }
    }

    @Override
    public void close() {
        ticks.close();
    }
}
