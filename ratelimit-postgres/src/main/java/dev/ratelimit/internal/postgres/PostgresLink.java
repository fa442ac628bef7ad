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
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * One connection, and two threads that take turns on it: one hands out its answers while the other runs the next
 * transaction. The few batches that have come meanwhile share that transaction, and so one wait for the disk.
 */
final class PostgresLink implements Link {
    // The states of a broken connection, and of a session that the server has ended.
    private static final Pattern CONNECTION_LOST = Pattern.compile("(08|57P).*");

    private final Transactions.Settings settings;
    private final Consumer<Call> queueAgain;
    // The batcher bounds both queues. Once the link is closed, a batch fails at once on its sender's thread.
    private final Queue<Part<Map<Call, List<Reading>>>> waiting = new ConcurrentLinkedQueue<>();
    private final ThreadPoolExecutor threads = new ThreadPoolExecutor(
            2,
            2,
            0,
            TimeUnit.SECONDS,
            new LinkedBlockingQueue<>(),
            Periodic.daemons("postgres"),
            (task, closed) ->
                    answer(takeWaiting(), Map.of(), new StoreUnavailableException("The connection was closed", null)));
    private final Lock answering = new ReentrantLock();
    private volatile Connection connection;
    private Transactions transactions;
    private volatile @Nullable String fault;

    /** {@code queueAgain} takes a call that has not run, since one of its rows was locked for long. */
    PostgresLink(
            Transactions.Settings settings,
            Connection connection,
            Transactions transactions,
            Consumer<Call> queueAgain) {
        this.settings = settings;
        this.connection = connection;
        this.transactions = transactions;
        this.queueAgain = queueAgain;
    }

    @Override
    public List<Part<?>> send(List<Call> batch) {
        Part<Map<Call, List<Reading>>> part = new Part<>(batch, new CompletableFuture<>(), answers -> {
            for (Call call : batch) {
                List<Reading> readings = answers.get(call);
                if (readings != null) {
                    call.complete(readings);
                } else if (!call.isDone()) {
                    queueAgain.accept(call);
                }
            }
        });
        waiting.add(part);
        threads.execute(this::work);
        return List.of(part);
    }

    private List<Part<Map<Call, List<Reading>>>> takeWaiting() {
        List<Part<Map<Call, List<Reading>>>> parts = new ArrayList<>();
        for (Part<Map<Call, List<Reading>>> part; (part = waiting.poll()) != null; ) {
            parts.add(part);
        }
        return parts;
    }

    private void work() {
        List<Part<Map<Call, List<Reading>>>> parts;
        Map<Call, List<Reading>> answers = Map.of();
        RuntimeException failure = null;
        synchronized (this) {
            parts = takeWaiting();
            List<Call> calls = new ArrayList<>();
            parts.forEach(part -> calls.addAll(part.calls()));
            try {
                answers = calls.isEmpty() ? answers : run(calls);
            } catch (SQLException | RuntimeException e) {
                // Its transaction may still be open, and must not become part of the next.
                fault = "A transaction failed";
                Database.abort(connection);
                LateCommit unanswered = transactions.unanswered();
                if (unanswered != null) {
                    settings.onLateCommit().accept(unanswered);
                }
                failure = e instanceof SQLException known ? Problems.explain(known) : (RuntimeException) e;
            }
            // This lock is taken before the next transaction can begin, so that answers are handed out in order. A
            // refusal must not be heard after the refund that followed it.
            answering.lock();
        }
        try {
            answer(parts, answers, failure);
        } finally {
            answering.unlock();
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

    private static void answer(
            List<Part<Map<Call, List<Reading>>>> parts,
            Map<Call, List<Reading>> answers,
            @Nullable RuntimeException failure) {
        for (Part<Map<Call, List<Reading>>> part : parts) {
            if (failure == null) {
                part.reply().complete(answers);
            } else {
                part.reply().completeExceptionally(failure);
            }
        }
    }

    @Override
    public @Nullable String fault() {
        return fault;
    }

    @Override
    public void close() {
        fault = "The connection was closed";
        Database.abort(connection);
        threads.shutdown();
    }
}
