package dev.ratelimit.internal.postgres;

import dev.ratelimit.internal.algorithm.CounterSteps;
import dev.ratelimit.internal.algorithm.Interpreter;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.RecordAccess;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** The calls of one transaction and their rows. It decides in Java, on whatever has been loaded into the rows. */
final class Batch {
    /** What the decisions do to the table. Each list is in order of id. */
    record Changes(List<StoredRow> inserts, List<StoredRow> updates, List<StoredRow> deletes) {
        boolean isEmpty() {
            return updates.isEmpty() && onlyUpdates();
        }

        boolean onlyUpdates() {
            return inserts.isEmpty() && deletes.isEmpty();
        }
    }

    private final Receipt receipt;
    private final List<Call> calls;
    private final Runnable onUnreadable;
    private final Map<String, Row> rows = new TreeMap<>();
    private final List<List<Row>> rowsByCall = new ArrayList<>();
    private final Row receiptRow;

    Batch(List<Call> calls, Receipt receipt, Runnable onUnreadable) {
        this.calls = calls;
        this.receipt = receipt;
        this.onUnreadable = onUnreadable;
        this.receiptRow = rows.computeIfAbsent(receipt.rowId(), Row::new);
        calls.forEach(call -> rowsByCall.add(rowsOf(call.command())));
    }

    private List<Row> rowsOf(Command command) {
        List<Row> own = new ArrayList<>(command.steps().size());
        command.steps().forEach(step -> own.add(rows.computeIfAbsent(Row.idOf(step), Row::new)));
        // A record's counter comes after it.
        if (command.steps().get(0).bucket() instanceof RecordAccess access && access.counterId() != null) {
            own.add(rows.computeIfAbsent(Row.idOf(command.caller().digest(), access.counterId()), Row::new));
        }
        return own;
    }

    /** In order of id. */
    Collection<Row> rows() {
        return rows.values();
    }

    /** Leaves out the calls that need a row that is not loaded. */
    Map<Call, List<Reading>> decide(long nowMicros) {
        Map<Call, List<Reading>> answers = new HashMap<>();
        for (int i = 0; i < calls.size(); i++) {
            // A call that its caller gave up on was decided without the store, and must not be charged here too.
            if (!calls.get(i).isDone() && areLoaded(rowsByCall.get(i))) {
                answers.put(calls.get(i), interpret(calls.get(i).command(), rowsByCall.get(i), nowMicros));
            }
        }
        if (rows().stream().anyMatch(Row::isChanged)) {
            receiptRow.set(receipt.bytes(), Receipt.LIFE_SECONDS * Limit.SECOND_MICROS);
        }
        return answers;
    }

    private static boolean areLoaded(List<Row> rows) {
        for (Row row : rows) {
            if (!row.isLoaded()) {
                return false;
            }
        }
        return true;
    }

    private List<Reading> interpret(Command command, List<Row> rows, long now) {
        List<Command.Step> steps = command.steps();
        if (steps.get(0).bucket() instanceof RecordAccess access) {
            return CounterSteps.access(access, now, rows.get(0), rows.size() > 1 ? rows.get(1) : null);
        }
        if (CounterSteps.anyIn(command)) {
            return CounterSteps.increment(
                    command, now, rows::get, i -> rows.get(i).cell(steps.get(i), now, onUnreadable));
        }
        List<Interpreter.Cell> cells = new ArrayList<>(rows.size());
        for (Command.Step step : steps) {
            cells.add(rows.get(cells.size()).cell(step, now, onUnreadable));
        }
        return Interpreter.run(command.op(), cells.toArray(Interpreter.Cell[]::new), now);
    }

    Changes changes(long databaseMicros) {
        Changes changes = new Changes(new ArrayList<>(), new ArrayList<>(), new ArrayList<>());
        for (Row row : rows()) {
            if (row.isChanged()) {
                StoredRow after = row.after(databaseMicros / Limit.SECOND_MICROS);
                if (after.exists()) {
                    (row.before().exists() ? changes.updates() : changes.inserts()).add(after);
                } else if (row.before().exists()) {
                    changes.deletes().add(after);
                }
            }
        }
        return changes;
    }
}
