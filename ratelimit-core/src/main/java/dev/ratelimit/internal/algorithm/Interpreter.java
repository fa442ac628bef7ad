package dev.ratelimit.internal.algorithm;

import dev.ratelimit.internal.store.BanBucket;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.InFlightBucket;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.SlotBucket;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Runs a command on state that a backend has locked for it. The memory and PostgreSQL stores use it, and Redis runs its
 * twin, {@code commands.lua}.
 *
 * <p>The backend wraps each step's stored state in a {@link Cell}, and the arithmetic is in each bucket's
 * {@link Usage}. An acquisition has two passes. The first checks every step, and starts a ban where a limit before it
 * has refused. The second charges the steps, unless an enforced one had no room. A shadow rule's refusal only keeps its
 * own claim from being charged. All other operations apply to each step by itself.
 *
 * <p>The order of the steps matters: a claim's limits come before its requests in flight and its ban, and a limit's
 * fair shares come directly after the limit. This class reads no clock and takes no lock. Any change must be made in
 * the Lua too, and {@code LuaAgreesWithJavaTest} compares the two.
 */
public final class Interpreter {
    /** One step, its state, and what has been found out about it. A backend says how the state is kept. */
    public abstract static class Cell {
        protected final Command.Step step;
        protected final long now;
        private Usage usage;
        private Reading.Fit fit = Reading.Fit.NOW;
        private long delay;
        private long stamp;

        protected Cell(Command.Step step, @Nullable Usage stored, long now) {
            this.step = step;
            this.now = now;
            this.usage = stored == null ? Usage.unused(step.bucket(), now) : stored.at(step.bucket(), now);
        }

        protected abstract void save(Usage changed);

        private boolean fits() {
            fit = usage.fit(step.bucket().limit(), step.amount());
            return fit == Reading.Fit.NOW;
        }

        private void charge() {
            delay = usage.delay();
            stamp = usage.charge(step.amount(), step.stamp());
            save(usage);
        }

        private void apply(Command.Op op) {
            switch (op) {
                case PEEK -> fits();
                case ACQUIRE -> {
                    if (fits() && !isBan()) {
                        charge();
                    }
                }
                case CHARGE -> charge();
                case REFUND, RENEW, CLEAR, TOUCH, RECORD -> amend(op);
            }
        }

        private void amend(Command.Op op) {

            switch (op) {
                case REFUND -> usage.refund(step.amount(), step.stamp());
                case RENEW -> usage.renew(step.stamp());
                case CLEAR -> usage = Usage.unused(step.bucket(), now);
                default -> {}
            }
            save(usage);
        }

        private boolean isBan() {
            return step.bucket() instanceof BanBucket;
        }

        private Reading reading() {
            Reading reading = usage.reading(step.bucket().limit(), now, fit, step.amount(), delay, stamp);
            return fit == Reading.Fit.LATER && step.bucket() instanceof InFlightBucket
                    ? reading.withWait(fit, SlotBucket.RETRY_MICROS)
                    : reading;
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
            protected void save(Usage changed) {}
        };
    }

    /** For a command of one step, which stands or falls alone. */
    public static List<Reading> run(Command.Op op, Cell cell) {
        cell.apply(op);
        return List.of(cell.reading());
    }

    /** Takes a cell for each of the command's steps. */
    public static List<Reading> run(Command.Op op, List<? extends Cell> cells) {
        if (op == Command.Op.ACQUIRE || op == Command.Op.CHARGE || op == Command.Op.REFUND) {
            follow(cells);
        }
        if (op == Command.Op.ACQUIRE) {
            acquire(cells);
        } else {
            cells.forEach((Cell cell) -> cell.apply(op));
        }
        List<Reading> readings = new ArrayList<>(cells.size());
        cells.forEach((Cell cell) -> readings.add(cell.reading()));
        return readings;
    }

    private static void follow(List<? extends Cell> cells) {
        for (int i = 1; i < cells.size(); i++) {
            Cell whole = cells.get(i - 1);
            Cell shares = cells.get(i);
            shares.usage.follow(whole.usage);
        }
    }

    private static void acquire(List<? extends Cell> cells) {
        BitSet refusedClaims = new BitSet();
        BitSet claimsInFlight = new BitSet();
        BitSet reservingClaims = new BitSet();
        boolean allowed = true;
        for (Cell cell : cells) {
            if (cell.isBan()
                    && cell.step.amount() > 0
                    && refusedClaims.get(cell.step.claim())
                    && !claimsInFlight.get(cell.step.claim())
                    && cell.usage.untilWhole() == 0) {
                cell.charge();
            }
            boolean fits = cell.fits();
            if (cell.step.bucket() instanceof InFlightBucket) {
                long inFlight = cell.step.bucket().limit().count() - cell.usage.remaining();
                claimsInFlight.set(cell.step.claim(), inFlight > 0);
                reservingClaims.set(cell.step.claim(), cell.step.amount() > 0);
                fits = cell.step.amount() == 0 || leavesRoom(inFlight, cell, cells);
                cell.fit = fits ? Reading.Fit.NOW : Reading.Fit.LATER;
            }
            if (!fits) {
                cell.usage.noteRefusal();
                refusedClaims.set(cell.step.claim());
                allowed &= cell.step.shadow();
            }
        }
        for (Cell cell : cells) {
            boolean isOnlyChecked = reservingClaims.get(cell.step.claim())
                    ? !(cell.step.bucket() instanceof InFlightBucket)
                    : cell.isBan();

            if (allowed && !isOnlyChecked && !refusedClaims.get(cell.step.claim())) {
                cell.charge();
            } else if (cell.usage.isDirty()) {
                cell.save(cell.usage);
            }
        }
    }

    /**
     * Whether the claim's rates would still have room if every request in flight were charged. A rate that is spent
     * already is skipped, since it refuses by itself.
     */
    private static boolean leavesRoom(long inFlight, Cell own, List<? extends Cell> cells) {
        for (Cell rate : cells.subList(0, cells.indexOf(own))) {
            if (rate.step.claim() == own.step.claim()
                    && rate.fit == Reading.Fit.NOW
                    && inFlight >= rate.usage.remaining()) {
                return false;
            }
        }
        return true;
    }
}
