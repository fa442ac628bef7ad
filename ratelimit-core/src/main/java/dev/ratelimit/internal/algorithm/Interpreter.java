package dev.ratelimit.internal.algorithm;

import dev.ratelimit.internal.store.BanBucket;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.InFlightBucket;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.ShareBucket;
import dev.ratelimit.internal.store.SlotBucket;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Runs a command on state that a backend has locked for it. The memory and PostgreSQL stores use it, and Redis runs its
 * twin in Lua.
 *
 * <p>The backend wraps each step's stored state in a {@link Cell}, and the arithmetic is in each bucket's
 * {@link Usage}. An acquisition has two passes. The first checks every step, and starts a ban where a limit before it
 * has refused. The second charges the steps, unless an enforced one had no room. A shadow rule's refusal only keeps its
 * own claim from being charged. All other operations apply to each step by itself.
 *
 * <p>The order of the steps matters. A claim's steps are next to one another, with its limits before its requests in
 * flight and its ban, and a limit's fair shares come directly after the limit. This class reads no clock and takes no
 * lock. Any change must be made in the Lua too, and {@code LuaAgreesWithJavaTest} compares the two.
 */
public final class Interpreter {

    /** One step, a copy of its state, and what has been found out about it. A backend says how the state is kept. */
    public abstract static class Cell {

        protected final Command.Step step;
        private Usage usage;
        private Reading.Fit fit = Reading.Fit.NOW;
        private boolean isToBeCharged;

        protected Cell(Command.Step step, @Nullable Usage stored, long now) {
            this.step = step;
            this.usage = stored == null ? Usage.unused(step.bucket(), now) : stored.at(step.bucket(), now);
        }

        protected abstract void save(Usage changed, long now);

        private boolean fits() {
            fit = usage.fit(step.bucket().limit(), step.amount());
            return fit == Reading.Fit.NOW;
        }

        private boolean isBan() {
            return step.bucket() instanceof BanBucket;
        }

        /** Makes the step's change, and gives its reading. */
        private Reading apply(Command.Op op, long now) {
            long delay = 0;
            long stamp = 0;
            if (isToBeCharged || op == Command.Op.CHARGE) {
                delay = usage.delay();
                stamp = usage.charge(step.amount(), step.stamp());
                save(usage, now);
                // A ban that has just begun refuses the very call that began it.
                fit = op == Command.Op.ACQUIRE && isBan()
                        ? usage.fit(step.bucket().limit(), step.amount())
                        : fit;
            } else if (op == Command.Op.PEEK) {
                fits();
            } else if (op != Command.Op.ACQUIRE || usage.isDirty()) {
                amend(op, now);
            }
            Reading reading = usage.reading(step.bucket().limit(), now, fit, step.amount(), delay, stamp);
            return fit == Reading.Fit.LATER && step.bucket() instanceof InFlightBucket
                    ? reading.withWait(fit, SlotBucket.RETRY_MICROS)
                    : reading;
        }

        private void amend(Command.Op op, long now) {
            switch (op) {
                case REFUND -> usage.refund(step.amount(), step.stamp());
                case RENEW -> usage.renew(step.stamp());
                case CLEAR -> usage = Usage.unused(step.bucket(), now);
                default -> {}
            }
            save(usage, now);
        }
    }

    private static final Bucket OPEN = LimitBucket.open("");
    private static final Bucket CLOSED = LimitBucket.closed("");

    private Interpreter() {}

    /**
     * Stands for a step that has been decided elsewhere, so that the others stand or fall with it. It stores nothing.
     */
    static Cell decided(Command.Step step, boolean fits, long now) {
        return new Cell(
                new Command.Step(step.caller(), fits ? OPEN : CLOSED, step.claim(), step.shadow(), 0, 0), null, now) {
            @Override
            protected void save(Usage changed, long time) {}
        };
    }

    /** Takes a cell for each of the command's steps, and gives a reading for each. */
    public static List<Reading> run(Command.Op op, Cell[] cells, long now) {
        boolean movesUnits = op == Command.Op.ACQUIRE || op == Command.Op.CHARGE || op == Command.Op.REFUND;
        for (int i = 1; movesUnits && i < cells.length; i++) {
            if (cells[i].step.bucket() instanceof ShareBucket) {
                cells[i].usage.follow(cells[i - 1].usage);
            }
        }
        if (op == Command.Op.ACQUIRE) {
            check(cells);
        }
        if (cells.length == 1) {
            return List.of(cells[0].apply(op, now));
        }
        Reading[] readings = new Reading[cells.length];
        for (int i = 0; i < cells.length; i++) {
            readings[i] = cells[i].apply(op, now);
        }
        return Arrays.asList(readings);
    }

    /** Marks the cells that an acquisition charges. */
    private static void check(Cell[] cells) {
        boolean allowed = true;
        int from = 0;
        for (int to = 1; to <= cells.length; to++) {
            if (to == cells.length || cells[to].step.claim() != cells[from].step.claim()) {
                allowed &= checkClaim(cells, from, to);
                from = to;
            }
        }
        for (int i = 0; !allowed && i < cells.length; i++) {
            cells[i].isToBeCharged &= cells[i].isBan();
        }
    }

    /** Marks the cells as if their claim were the only one. Returns false if it refuses the command. */
    private static boolean checkClaim(Cell[] cells, int from, int to) {
        boolean refused = false;
        boolean blocks = false;
        boolean hasRequestsInFlight = false;
        boolean reserves = false;
        for (int i = from; i < to; i++) {
            Cell cell = cells[i];
            boolean fits = cell.fits();
            if (cell.isBan()) {
                cell.isToBeCharged = refused && fits && cell.step.amount() > 0 && !hasRequestsInFlight;
            } else if (cell.step.bucket() instanceof InFlightBucket) {
                long inFlight = cell.step.bucket().limit().count() - cell.usage.remaining();
                hasRequestsInFlight = inFlight > 0;
                reserves = cell.step.amount() > 0;
                fits = !reserves || leaveRoom(cells, from, i, inFlight);
                cell.fit = fits ? Reading.Fit.NOW : Reading.Fit.LATER;
            }
            if (!fits) {
                cell.usage.noteRefusal();
                refused = true;
                blocks |= !cell.step.shadow();
            }
        }
        for (int i = from; !refused && i < to; i++) {
            cells[i].isToBeCharged = reserves ? cells[i].step.bucket() instanceof InFlightBucket : !cells[i].isBan();
        }
        return !blocks;
    }

    /**
     * Whether the rates would still have room if every request in flight were charged. A rate that is spent already is
     * skipped, since it refuses by itself.
     */
    private static boolean leaveRoom(Cell[] rates, int from, int to, long inFlight) {
        for (int i = from; i < to; i++) {
            if (rates[i].fit == Reading.Fit.NOW && inFlight >= rates[i].usage.remaining()) {
                return false;
            }
        }
        return true;
    }
}
