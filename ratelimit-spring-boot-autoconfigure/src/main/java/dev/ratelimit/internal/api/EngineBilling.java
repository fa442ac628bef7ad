package dev.ratelimit.internal.api;

import dev.ratelimit.Billing;
import dev.ratelimit.Statement;
import dev.ratelimit.internal.algorithm.Credit;
import dev.ratelimit.internal.algorithm.WalletState;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.format.Digests;
import dev.ratelimit.internal.origin.EventLoops;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.store.Booking;
import dev.ratelimit.internal.store.Customer;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Wallets;
import dev.ratelimit.internal.time.MicroClock;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Credit and statements. Its errors are {@link InvalidSettingException}s, whose parts the endpoint can show. */
public record EngineBilling(BilledCustomers billed) implements Billing {

    private static final int MAX_ID_CHARS = 256;
    private static final Instant NEVER = Instant.EPOCH.plus(Booking.NEVER_MICROS, ChronoUnit.MICROS);

    /** {@code next} is null after the last page. */
    public record Page(List<Statement> statements, @Nullable String next) {}

    @Override
    public boolean grant(String rule, String customer, String id, long units, @Nullable Instant expiresAt) {
        if (units < 1 || units > Limit.MAX_COUNT) {
            throw new InvalidSettingException(
                    "units: " + units + " is out of range.",
                    "Grant from 1 to " + Limit.MAX_COUNT + ". To take credit back, call Billing.revoke.");
        }
        long expiresAtMicros = expiresAt == null || expiresAt.isAfter(NEVER)
                ? Booking.NEVER_MICROS
                : MicroClock.micros(
                        Duration.between(Instant.EPOCH, expiresAt.isBefore(Instant.EPOCH) ? Instant.EPOCH : expiresAt));
        long result = changeCredit(rule, customer, new Booking.Grant(numberOf(id), expiresAtMicros), units);
        return switch (Booking.GrantResult.ofStamp(result)) {
            case ADDED -> true;
            case KNOWN -> false;
            case OTHER_UNITS ->
                throw new InvalidSettingException(
                        "id: " + Text.quote(id) + " has been granted with other units than " + units + ".",
                        "Give each grant an id of its own.");
            case EXPIRED ->
                throw new InvalidSettingException(
                        "expiresAt: " + expiresAt + " is in the past.", "Give a later time, or none.");
            case TOO_MANY_OPEN ->
                throw new InvalidSettingException(
                        "The customer has " + Credit.MAX_OPEN_GRANTS + " open grants, which is the most.",
                        "Revoke some, and grant their sum as one.");
            case TOO_MANY_KEPT ->
                throw new InvalidSettingException(
                        "The customer has " + Credit.MAX_KEPT_GRANTS + " grants on record, which is the most.",
                        "Grant more at a time, or shorten ratelimit.billing.keep, after which a closed one is forgotten.");
        };
    }

    @Override
    public long revoke(String rule, String customer, String id) {
        return changeCredit(rule, customer, new Booking.Revocation(numberOf(id)), 0);
    }

    /** 53 bits of its digest, which Lua holds exactly. Part of the stored format. */
    private static long numberOf(@Nullable String id) {
        if (id == null || id.isBlank() || id.length() > MAX_ID_CHARS) {
            throw new InvalidSettingException(
                    "id: It is empty, or too long.", "Give 1 to " + MAX_ID_CHARS + " characters.");
        }
        return ByteBuffer.wrap(Base64.getUrlDecoder().decode(Digests.of(id.strip(), Digests.CALLER_CHARS)))
                        .getLong()
                >>> 11;
    }

    /** Credit belongs to no period, so no resolver is asked. */
    private long changeCredit(String rule, String name, Booking.Purpose change, long units) {
        EventLoops.warnIfCurrent("Billing", billed.warnings());
        ActiveRule active = billed.rule(rule);
        Caller caller = billed.caller(active, name);
        Customer customer =
                new Customer(caller.texts().get(0), active.standard().wallet(), Customer.Anchor.UNKNOWN, null);
        long stamp = billed.book(active, caller, customer, change, units).stamp();
        billed.stores().of(active.rule()).forget(active.rule(), caller.digest(), List.of());
        return stamp;
    }

    @Override
    public Statement statement(String rule, String name) {
        EventLoops.warnIfCurrent("Billing", billed.warnings());
        ActiveRule active = billed.rule(rule);
        Caller caller = billed.caller(active, name);
        Customer customer = billed.likely(active, caller, billed.read(active, caller));
        Reading running = billed.book(active, caller, customer, new Booking.Review(), 0);
        long startMicros = running.receipt().startMicros();
        WalletState state = billed.read(active, caller);
        WalletState.Figures figures = Stream.ofNullable(state)
                .flatMap(known -> known.figures().stream())
                .filter(period -> period.startMicros() == startMicros)
                .findFirst()
                .orElseGet(() -> new WalletState.Figures(
                        startMicros,
                        running.resetAtMicros(),
                        running.count(),
                        0,
                        0,
                        0,
                        state == null ? 0 : state.creditLeft(),
                        false));
        return new PeriodStatement(customer.wallet().id() + caller.digest(), customer.name(), figures);
    }

    @Override
    public Stream<Statement> statements(String rule, Instant from, Instant to) {
        return Stream.iterate(
                        page(rule, from, to, ""),
                        Objects::nonNull,
                        page -> page.next() == null ? null : page(rule, from, to, page.next()))
                .flatMap(page -> page.statements().stream());
    }

    /** The statements of the next customers after the given one, which is empty at first. Only the last page is empty. */
    public Page page(String rule, Instant from, Instant to, String after) {
        EventLoops.warnIfCurrent("Billing", billed.warnings());
        ActiveRule active = billed.rule(rule);
        if (!from.isBefore(to)) {
            throw new InvalidSettingException("from: " + from + " is not before " + to + ".", "Give a later to.");
        }
        if (after.isEmpty()) {
            billed.stores().of(active.rule()).catchUp();
        }
        Page page = read(active, from, to, after);
        while (page.statements().isEmpty() && page.next() != null) {
            page = read(active, from, to, page.next());
        }
        return page;
    }

    private Page read(ActiveRule rule, Instant from, Instant to, String after) {
        String walletId = rule.standard().wallet().id();
        Wallets.Page page = BilledCustomers.whileAvailable(
                () -> billed.wallets().apply(rule.rule()).page(walletId, after));
        List<Statement> found = new ArrayList<>();
        page.byCaller().forEach((caller, stored) -> {
            WalletState state = billed.decode(rule, stored, page.nowMicros());
            if (state != null) {
                state.figures().stream()
                        .map(figures -> new PeriodStatement(walletId + caller, state.name(), figures))
                        .filter(period -> period.getUsed() > 0
                                && period.getStart().isBefore(to)
                                && period.getEnd().isAfter(from))
                        .forEach(found::add);
            }
        });
        return new Page(found, page.last());
    }
}
