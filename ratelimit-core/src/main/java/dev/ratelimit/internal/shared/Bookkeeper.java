package dev.ratelimit.internal.shared;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.Booking;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Customer;
import dev.ratelimit.internal.store.LateRefunds;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.StoreUnavailableException;
import dev.ratelimit.internal.store.Wallets;
import java.security.SecureRandom;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;

/**
 * Sees to it that a shared store's wallets hold exactly what this node has served, whichever answers are lost.
 *
 * <p>Each booking goes under a tally, whose sum the wallet keeps. Say that three requests of 1 were answered, a fourth timed out and
 * was served alone, and then two more were. The node settles that tally at 6. The wallet has 3 or 4, and adds the rest. It ignores the
 * settlement if it comes again, and the fourth request if it comes late.
 */
public final class Bookkeeper implements Service {

    private static final Log LOG = LogFactory.getLog(Bookkeeper.class);
    private static final Duration TICK = Duration.ofMillis(250);
    // Requests queue behind no more than this many.
    private static final int AT_ONCE = 64;
    private static final int MAX_LOGGED = 10_000;
    // Exact in Lua, and even.
    private static final long WRITER_BITS = (1L << 52) - 2;

    private record Key(String walletId, String caller, long allowance, long periodEndMicros) {

        static Key of(String caller, Booking booking) {
            return new Key(
                    booking.id(),
                    caller,
                    booking.limit().count(),
                    booking.period().endMicros());
        }
    }

    private final Backend backend;
    private final Listings listings;
    private final LookedBack lookedBack = new LookedBack();
    private final int capacity;
    private final Warnings warnings;
    private final long nodeId = new SecureRandom().nextLong();
    private final AtomicLong lastNumber = new AtomicLong();

    private final Map<Key, Tallying> tallies = new ConcurrentHashMap<>();
    // Those of the tallies that need settling, in turn.
    private final Queue<Key> unsettled = new ConcurrentLinkedQueue<>();
    private final Periodic keeper = new Periodic("billing", this::catchUp);

    /** {@code capacity} is the most customers and periods for which it keeps what was served alone. */
    public Bookkeeper(Backend backend, Wallets wallets, int capacity, Warnings warnings) {
        this.backend = backend;
        this.listings = new Listings(backend, wallets, capacity);
        this.capacity = capacity;
        this.warnings = warnings;
    }

    /** Puts the command's bookings under tallies. {@link #ended} must follow. */
    Command tallied(Command command) {
        List<Command.Step> steps = new ArrayList<>(command.steps());
        steps.replaceAll(step -> step.bucket() instanceof Booking booking ? tallied(step, booking) : step);
        return new Command(command.op(), steps);
    }

    private Command.Step tallied(Command.Step step, Booking booking) {
        AtomicReference<Booking.Tally> tally = new AtomicReference<>(Booking.Tally.NONE);
        change(Key.of(step.caller(), booking), booking, tallying -> {
            Tallying.Run run = tallying.open(lastNumber);
            run.onTheirWay++;
            tally.set(tallying.tallyOf(run));
        });
        return new Command.Step(
                step.caller(),
                booking.with(lookedBack.purposeOf(step.caller(), booking), requireNonNull(tally.get())),
                step.claim(),
                step.shadow(),
                step.amount(),
                step.stamp());
    }

    private void change(Key key, Booking booking, Consumer<Tallying> change) {
        tallies.compute(key, (same, known) -> {
            Tallying tallying = known != null ? known : new Tallying(booking, writerOf(key));

            change.accept(tallying);
            if (!tallying.isQueued && tallying.needsSettling()) {
                tallying.isQueued = true;
                unsettled.add(key);
                keeper.every(TICK);
            }
            return tallying.isOver() ? null : tallying;
        });
    }

    private long writerOf(Key key) {
        long mixed = (nodeId + key.allowance()) * 0x9E3779B97F4A7C15L + key.periodEndMicros();
        return (((mixed * 0x9E3779B97F4A7C15L) >>> 11) & WRITER_BITS) | 2;
    }

    /** Takes null if no answer came. A request is then decided anew, while an amendment stands. */
    void ended(Command command, @Nullable List<Reading> readings, boolean mayHaveRun) {
        for (int i = 0; i < command.steps().size(); i++) {
            Command.Step step = command.steps().get(i);
            if (step.bucket() instanceof Booking booking) {
                Reading reading = readings == null ? null : readings.get(i);
                long units = switch (command.op()) {
                    case ACQUIRE -> reading == null ? 0 : reading.receipt().units();
                    case REFUND -> -step.amount();
                    default -> step.amount();
                };
                change(Key.of(step.caller(), booking), booking, tallying -> {
                    Tallying.Run run = tallying.runOf(booking.tally());
                    run.onTheirWay--;
                    run.servedUnits += units;
                    run.answeredUnits += reading == null ? 0 : units;
                    run.isInDoubt |= reading == null && mayHaveRun;
                });
                if (reading != null) {
                    lookedBack.answered(step.caller(), booking);
                    heard(step.caller(), booking, reading);
                }
            }
        }
    }

    /** Has the customer listed, if the wallet asks for it. */
    void heard(String caller, Booking booking, Reading reading) {
        if (listings.note(caller, booking, reading)) {
            keeper.every(TICK).nudge();
        }
    }

    /** Sends an amendment that stands whether or not it is answered. */
    CompletableFuture<List<Reading>> submit(Command amendment) {
        CompletableFuture<List<Reading>> booked = new CompletableFuture<>();
        backend.submit(new Call(tallied(amendment)) {
            @Override
            protected void ended(@Nullable List<Reading> readings) {
                Bookkeeper.this.ended(command(), readings, wasTaken());
                if (readings == null) {
                    booked.completeExceptionally(new StoreUnavailableException("The amendment is booked later", null));
                } else {
                    booked.complete(readings);
                }
            }
        });
        return booked;
    }

    /** Whether it can note a further request of this customer's. */
    boolean hasRoomFor(Claim claim) {
        Customer customer = claim.customer();
        if (customer == null
                || tallies.size() < capacity
                || tallies.containsKey(
                        Key.of(claim.caller(), Booking.of(customer.wallet(), customer, new Booking.Debt())))) {
            return true;
        }
        warnings.raise(
                "unbooked use",
                () -> "This node has served " + capacity
                        + " billed customers without their store, and can count no more. Others"
                        + " get a 503 until it is back, or pass uncounted under a shadow rule. Raise ratelimit.memory.capacity.");
        return false;
    }

    /** Notes units that were served without the store at {@link Customer#servedAtMicros}, or given back. */
    void servedAlone(String caller, Customer customer, long units) {
        Booking booking = new Booking(
                customer.wallet(),
                customer,
                customer.periodAt(customer.servedAtMicros()),
                new Booking.Debt(),
                Booking.Tally.NONE);
        change(Key.of(caller, booking), booking, tallying -> tallying.open(lastNumber).servedUnits += units);
    }

    /** Sends the store what it lacks, as far as it answers. It blocks. */
    public synchronized void catchUp() {
        // Twice, since a wallet's second run can't be settled before its first.
        for (int left = 2 * unsettled.size(); left > 0 && !unsettled.isEmpty(); left -= AT_ONCE) {
            List<CompletableFuture<Boolean>> answers =
                    Stream.generate(unsettled::poll).limit(AT_ONCE).takeWhile(Objects::nonNull).toList().stream()
                            .map(this::settle)
                            .toList();
            if (answers.stream().filter(CompletableFuture::join).count() == 0) {
                break;
            }
        }
        listings.send();
    }

    /** Gives whether the store answered. */
    private CompletableFuture<Boolean> settle(Key key) {
        AtomicReference<@Nullable Command> due = new AtomicReference<>();
        tallies.computeIfPresent(key, (same, tallying) -> {
            Tallying.Run run = tallying.due();
            if (run != null) {
                Booking first = tallying.booking;
                Booking.Purpose purpose =
                        new Booking.Settlement(first.customer().period());
                due.set(first.with(purpose, tallying.tallyOf(run)).command(key.caller(), run.servedUnits));
            }
            return tallying;
        });
        Command command = due.get();
        if (command == null) {
            requeue(key, tallying -> {});
            return completedFuture(false);
        }
        Booking booking = (Booking) command.steps().get(0).bucket();
        return backend.submit(command).handle((readings, unavailable) -> {
            requeue(key, readings == null ? tallying -> {} : Tallying::settled);
            if (readings != null) {
                heard(key.caller(), booking, readings.get(0));
                LateRefunds.report(booking.customer(), readings.get(0));
            }
            return readings != null;
        });
    }

    private void requeue(Key key, Consumer<Tallying> change) {
        tallies.computeIfPresent(key, (same, tallying) -> {
            change.accept(tallying);
            tallying.isQueued = tallying.needsSettling() && unsettled.add(key);
            return tallying.isOver() ? null : tallying;
        });
    }

    @Override
    public void close() {
        keeper.close();
        catchUp();
        List<Tallying> lost = tallies.values().stream()
                .filter(tallying -> tallying.unansweredUnits() != 0)
                .toList();
        if (!lost.isEmpty()) {
            LOG.error("This node stops while its store is unavailable, so " + lost.size()
                    + " statements lack what it served alone:"
                    + lost.stream()
                            .limit(MAX_LOGGED)
                            .map(tallying -> "\n" + tallying.unansweredUnits() + " units of "
                                    + tallying.booking.wallet().policy() + " to "
                                    + Text.quote(tallying.booking.customer().name()) + " at "
                                    + Instant.EPOCH.plus(
                                            tallying.booking.period().atMicros(), ChronoUnit.MICROS))
                            .collect(Collectors.joining()));
        }
    }
}
