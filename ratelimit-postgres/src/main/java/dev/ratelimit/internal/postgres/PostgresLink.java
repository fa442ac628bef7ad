package dev.ratelimit.internal.postgres;

import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.batch.Link;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * One connection and its thread. The few batches that have come during a transaction share the next, and so one wait
 * for the disk.
 *
 * <p>The thread hands out a transaction's answers before it tells the batcher that it is free. Callers who ask again at
 * once then join the next transaction, which gains more than overlapping the two would, since a commit is dear.
 */
final class PostgresLink implements Link {
    // The states of a broken connection, and of a session that the server has ended.
    private static final Pattern CONNECTION_LOST = Pattern.compile("(08|57P).*");

    private final Transactions.Settings settings;
    private final Executor completer;
    private final Consumer<Call> queueAgain;
    // The batcher bounds both queues. Once the link is closed, a batch fails at once on its sender's thread.
    private final Queue<Part<Boolean>> waiting = new ConcurrentLinkedQueue<>();
    private final ThreadPoolExecutor thread = new ThreadPoolExecutor(
            1,
            1,
            0,
            TimeUnit.SECONDS,
            new LinkedBlockingQueue<>(),
            Periodic.daemons("postgres"),
            (task, closed) -> fail(takeWaiting(), new StoreUnavailableException("The connection was closed", null)));
    private volatile Connection connection;
    private Transactions transactions;
    private volatile @Nullable String fault;

    /** {@code queueAgain} takes a call that has not run, since one of its rows was locked for long. */
    PostgresLink(
            Transactions.Settings settings,
            Connection connection,
            Transactions transactions,
            Executor completer,
            Consumer<Call> queueAgain) {
        this.settings = settings;
        this.connection = connection;
        this.transactions = transactions;
        this.completer = completer;
        this.queueAgain = queueAgain;
    }

    @Override
    public List<Part<?>> send(List<Call> batch) {
        Part<Boolean> part = new Part<>(batch, new CompletableFuture<>(), alreadyHandedOut -> {});
        waiting.add(part);
        thread.execute(this::work);
        return List.of(part);
    }

    private List<Part<Boolean>> takeWaiting() {
        List<Part<Boolean>> parts = new ArrayList<>();
        for (Part<Boolean> part; (part = waiting.poll()) != null; ) {
            parts.add(part);
        }
        return parts;
    }

    private void work() {
        List<Part<Boolean>> parts = takeWaiting();
        if (parts.isEmpty()) {
            return;
        }
        List<Call> calls = new ArrayList<>();
        parts.forEach(part -> calls.addAll(part.calls()));
        Map<Call, List<Reading>> answers;
        try {
            answers = run(calls);
        } catch (SQLException | RuntimeException e) {
            // Its transaction may still be open, and must not become part of the next.
            fault = "A transaction failed";
            Database.abort(connection);
            LateCommit unanswered = transactions.unanswered();
            if (unanswered != null) {
                settings.onLateCommit().accept(unanswered);
            }
            fail(parts, e instanceof SQLException known ? Problems.explain(known) : e);
            return;
        }
        try {
            completer.execute(() -> handOut(calls, answers));
        } finally {
            parts.forEach(part -> part.reply().complete(true));
        }
    }

    private void handOut(List<Call> calls, Map<Call, List<Reading>> answers) {
        for (Call call : calls) {
            List<Reading> readings = answers.get(call);
            if (readings != null) {
                call.complete(readings);
            } else if (!call.isDone()) {
                queueAgain.accept(call);
            }
        }
    }

    /** A connection that was closed while idle, as servers and firewalls do, is no outage. */
    private Map<Call, List<Reading>> run(List<Call> calls) throws SQLException {
        try {
            return transactions.run(calls);
        } catch (SQLException e) {
            if (fault != null
                    || !CONNECTION_LOST.matcher(String.valueOf(e.getSQLState())).matches()) {
                throw e;
            }
            Database.abort(connection);
            connection = settings.database().connect();
            // It may have been closed meanwhile.
            if (fault != null) {
                throw e;
            }
            LateCommit unanswered = transactions.unanswered();
            boolean hasLanded = unanswered != null && unanswered.receipt().hasLanded(settings.database(), connection);
            transactions = new Transactions(settings, connection);
            return unanswered != null && hasLanded ? unanswered.answers() : transactions.run(calls);
        }
    }

    private static void fail(List<Part<Boolean>> parts, Exception failure) {
        parts.forEach(part -> part.reply().completeExceptionally(failure));
    }

    @Override
    public @Nullable String fault() {
        return fault;
    }

    @Override
    public void close() {
        fault = "The connection was closed";
        Database.abort(connection);
        thread.shutdown();
    }
}
