package dev.ratelimit.internal.billing;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.Billing;
import dev.ratelimit.Grant;
import dev.ratelimit.Statement;
import dev.ratelimit.internal.background.Futures;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.RecordIndex;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletionException;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;

/** Credit, corrections and statements. Its errors are {@link InvalidSettingException}s, whose parts the endpoint can show. */
public final class LedgerBilling implements Billing {
    private static final Log LOG = LogFactory.getLog(LedgerBilling.class);
    private static final int MAX_REASON_CHARS = 200;
    private static final Instant NEVER = Moment.instantOf(Moment.NEVER_MICROS);

    /** {@code next} is null after the last page. */
    public record Page(List<Statement> statements, @Nullable String next) {}

    /** A customer's last known plan, with the limits and the allowance that they have now. A statement has those of their last use. */
    public record InForce(@Nullable String plan, boolean goesByPlan, String limits, long allowance) {}

    /** The running period's statement around an adjustment. */
    public record Adjustment(Statement before, Statement after) {}

    /** The statements with any use of one page of customers. */
    record Scan(
            List<StatementTable.Row> rows,
            List<String> unreadable,
            @Nullable String last) {}

    private final Rulebook rulebook;
    private final Claims claims;
    private final Callers callers;
    private final Ledgers ledgers;
    private final BillingUpkeep upkeep;
    private final Runnable beforeBlocking;

    public LedgerBilling(
            Rulebook rulebook,
            Claims claims,
            Callers callers,
            Ledgers ledgers,
            BillingUpkeep upkeep,
            Runnable beforeBlocking) {
        this.rulebook = rulebook;
        this.claims = claims;
        this.callers = callers;
        this.ledgers = ledgers;
        this.upkeep = upkeep;
        this.beforeBlocking = beforeBlocking;
    }

    private Ledger ledgerOf(String rule) {
        beforeBlocking.run();
        ActiveRule active = rulebook.get(rule);
        if (!BilledRule.isBilled(active.rule())) {
            throw new InvalidSettingException(
                    "Rule '" + rule + "' is not billed.",
                    "Set " + active.rule().about("billed") + "true, or name another rule.");
        }
        return ledgers.of(active);
    }

    /** In the one spelling that the rule's key counts it by. */
    private Caller.Value valueOf(String rule, @Nullable String customer) {
        Caller.Value given = Callers.given(customer);
        Names.checked("customer", given.isMissing() ? null : given.text());
        return Callers.underRule(given, rulebook.get(rule).rule());
    }

    private String nameOf(String rule, @Nullable String customer) {
        return valueOf(rule, customer).text();
    }

    private Customer customerOf(String rule, @Nullable String customer) {
        ledgerOf(rule);
        return requireNonNull(
                Customer.of(claims.ofLookUp(rulebook.get(rule), callers.of(List.of(valueOf(rule, customer))), null)));
    }

    static void learnOnlyIfNew(RecordEditor editor, Customer customer) {
        editor.learn(
                editor.record.terms == null
                        ? customer.stated()
                        : customer.knowingNothing().stated(),
                customer.rule(),
                editor.now);
    }

    /** The plan and the anchor stay the last known. The limits are today's, since an override or the rule may have changed. */
    private static Terms learnTodaysLimits(RecordEditor editor, Customer customer) {
        StatedTerms stated = customer.stated();
        return editor.learn(
                editor.record.terms == null
                        ? stated
                        : new StatedTerms(stated.guess(), false, stated.knowsLimits(), false),
                customer.rule(),
                editor.now);
    }

    /** A copy of the record. Nothing that is done to it is stored. */
    private static RecordEditor read(Customer customer) {
        return await(customer.ledger().read(customer.name(), customer.stated().guess())::join);
    }

    private static <T> T await(Supplier<T> work) {
        try {
            return work.get();
        } catch (StoreUnavailableException | CompletionException e) {
            Throwable cause = Futures.causeOf(e);
            if (cause instanceof InvalidSettingException mistake) {
                throw new InvalidSettingException(mistake.problem(), mistake.fix());
            }
            String message = cause instanceof UnreadableRecordException
                    ? "What is stored of the customer can't be read. Restore it from a backup of the store, or erase the customer with Billing.forget."
                    : "The store is unavailable. Try again later.";
            throw new IllegalStateException(message, new StoreUnavailableException(message, cause));
        }
    }

    @Override
    public boolean grant(String rule, String customer, String id, long units, @Nullable Instant expiresAt) {
        Function<RecordEditor, Boolean> grant = granting(id, units, expiresAt);
        return await(ledgerOf(rule).change(nameOf(rule, customer), null, grant)::join);
    }

    /** Answers and throws as {@link #grant} would, and changes nothing. */
    public boolean previewGrant(String rule, String customer, String id, long units, @Nullable Instant expiresAt) {
        return granting(id, units, expiresAt).apply(await(ledgerOf(rule).read(nameOf(rule, customer), null)::join));
    }

    private static Function<RecordEditor, Boolean> granting(String id, long units, @Nullable Instant expiresAt) {
        if (units < 1 || units > Limit.MAX_COUNT) {
            throw new InvalidSettingException(
                    "units: " + units + " is out of range.",
                    "Grant from 1 to " + Limit.MAX_COUNT + ". To take credit back, revoke it.");
        }
        long expiresAtMicros = expiresAt == null || expiresAt.isAfter(NEVER)
                ? Moment.NEVER_MICROS
                : expiresAt.isBefore(Instant.EPOCH) ? 0 : Moment.microsOf(expiresAt);
        String checked = Names.checked("id", id);
        return editor -> editor.grant(checked, units, expiresAtMicros);
    }

    @Override
    public long revoke(String rule, String customer, String id) {
        String checked = Names.checked("id", id);
        Ledger ledger = ledgerOf(rule);
        String name = nameOf(rule, customer);
        return await(() -> {
            // What was served in an outage has spent of the grant already.
            ledger.adoptJournals();
            if (!ledger.journal().book().join()) {
                throw new StoreUnavailableException("The journal could not be booked", null);
            }
            return ledger.change(name, null, editor -> editor.revoke(checked)).join();
        });
    }

    @Override
    public List<Grant> grants(String rule, String customer) {
        Ledger ledger = ledgerOf(rule);
        return await(ledger.read(nameOf(rule, customer), null)::join).openGrants().stream()
                .<Grant>map(OpenGrant::new)
                .toList();
    }

    @Override
    public boolean adjust(String rule, String customer, String id, long units, @Nullable String reason) {
        checkAdjustment(units);
        if (reason == null || reason.isBlank() || reason.length() > MAX_REASON_CHARS) {
            throw new InvalidSettingException(
                    "reason: It is empty, or too long.", "Give 1 to " + MAX_REASON_CHARS + " characters.");
        }
        String checked = Names.checked("id", id);
        Customer named = customerOf(rule, customer);
        boolean isNew = await(named.ledger()
                .change(named.name(), named.stated().guess(), editor -> adjust(editor, named, checked, units))::join);
        if (isNew) {
            LOG.info("The use of " + Text.quote(named.name()) + " under rule '" + rule + "' was corrected by " + units
                    + " as " + Text.quote(checked) + ", because " + Text.quote(reason));
        }
        return isNew;
    }

    private static void checkAdjustment(long units) {
        if (units == 0 || units < -Limit.MAX_COUNT || units > Limit.MAX_COUNT) {
            throw new InvalidSettingException(
                    "units: " + units + " is out of range.", "Add or take back from 1 to " + Limit.MAX_COUNT + ".");
        }
    }

    private static boolean adjust(RecordEditor editor, Customer customer, String id, long units) {
        if (units > 0 && !editor.hasAdjustment(id)) {
            learnTodaysLimits(editor, customer);
        } else {
            learnOnlyIfNew(editor, customer);
        }
        return editor.adjust(id, units);
    }

    /** What an adjustment would do, or null if its id has been booked. It changes nothing. */
    public @Nullable Adjustment previewAdjustment(String rule, String customer, String id, long units) {
        checkAdjustment(units);
        String checked = Names.checked("id", id);
        Customer named = customerOf(rule, customer);
        RecordEditor editor = read(named);
        Statement before = runningOf(editor, named);
        return adjust(editor, named, checked, units) ? new Adjustment(before, runningOf(editor, named)) : null;
    }

    public InForce inForce(String rule, String customer) {
        Customer named = customerOf(rule, customer);
        Terms terms = learnTodaysLimits(read(named), named);
        return new InForce(
                terms.plan().isEmpty() ? null : terms.plan(),
                terms.ownLimits().isEmpty() && !named.rule().plans().isEmpty(),
                Allowance.of(StatedTerms.budgetOf(terms.plan(), terms.ownLimits(), named.rule()))
                        .limits(),
                terms.allowance() == Limit.UNLIMITED_COUNT ? Long.MAX_VALUE : terms.allowance());
    }

    @Override
    public Statement closePeriod(String rule, String customer) {
        Customer named = customerOf(rule, customer);
        return await(named.ledger().change(named.name(), named.stated().guess(), editor -> {
            learnOnlyIfNew(editor, named);
            return statementOf(editor.closePeriod(), editor, named);
        })::join);
    }

    @Override
    public void forget(String rule, String customer) {
        erase(rule, customer, any -> {});
    }

    /** Throws if the customer has credit, or use in a running period. */
    public void checkIdle(String rule, String customer) {
        Ledger ledger = ledgerOf(rule);
        if (Names.isValid(customer)) {
            checkIdle(rule, await(() -> {
                ledger.journal().book().join();
                return ledger.read(nameOf(rule, customer), null).join();
            }));
        }
    }

    private static void checkIdle(String rule, RecordEditor editor) {
        boolean hasCredit = !editor.openGrants().isEmpty();
        if (hasCredit
                || PeriodStatement.allOf(editor, "").stream()
                        .anyMatch(statement -> statement.getEnd().isAfter(Moment.instantOf(editor.now))
                                && (statement.getUsed() > 0 || statement.getReserved() > 0))) {
            throw new InvalidSettingException(
                    "caller: They have " + (hasCredit ? "credit" : "a running period") + " under the billed rule '"
                            + rule + "'.",
                    "Settle with them, and call Billing.forget. Then forget them here.");
        }
    }

    /** As {@link #forget}, unless {@link #checkIdle} fails at that moment. */
    public void forgetIfIdle(String rule, String customer) {
        if (Names.isValid(customer)) {
            erase(rule, customer, editor -> checkIdle(rule, editor));
        }
    }

    private void erase(String rule, String customer, Consumer<RecordEditor> check) {
        Ledger ledger = ledgerOf(rule);
        String name = nameOf(rule, customer);
        StatementTable table = ledgers.storeOf(ledger.rule().rule()).table();
        await(() -> {
            // Or what is in this node's journal would bring the name back.
            ledger.journal().book().join();
            upkeep.awaitImport(ledger);
            ledger.erase(name, check).join();
            if (table != null) {
                table.delete(ledger.name(), ledger.host().tagOf(name));
            }
            return true;
        });
    }

    @Override
    public Statement statement(String rule, String customer) {
        Customer named = customerOf(rule, customer);
        return runningOf(read(named), named);
    }

    private static Statement runningOf(RecordEditor editor, Customer named) {
        learnOnlyIfNew(editor, named);
        editor.timeline.current();
        return statementOf(editor.timeline.running(), editor, named);
    }

    private static Statement statementOf(Period period, RecordEditor editor, Customer customer) {
        return allOf(editor, customer.ledger(), customer.tag())
                .get(editor.record.history.size() + editor.record.open.indexOf(period));
    }

    static List<Statement> allOf(RecordEditor editor, Ledger ledger, String tag) {
        return PeriodStatement.allOf(editor, ledger.ids().record() + tag);
    }

    @Override
    public List<Statement> statements(String rule, String customer) {
        Ledger ledger = ledgerOf(rule);
        String name = nameOf(rule, customer);
        return allOf(await(ledger.read(name, null)::join), ledger, ledger.host().tagOf(name)).stream()
                .filter(statement -> statement.getUsed() > 0)
                .toList();
    }

    @Override
    public Stream<Statement> statements(String rule, Instant from, Instant to) {
        return Stream.iterate(
                        page(rule, from, to, ""),
                        Objects::nonNull,
                        page -> page.next() == null ? null : page(rule, from, to, page.next()))
                .flatMap(page -> page.statements().stream());
    }

    /** One customer's statements that overlap the time, as a single page. */
    public Page pageOf(String rule, String customer, Instant from, Instant to) {
        checkOrder(from, to);
        return new Page(
                statements(rule, customer).stream()
                        .filter(overlapping(from, to))
                        .toList(),
                null);
    }

    /** The statements of the next customers after the given one, which is empty at first. Only the last page is empty. */
    public Page page(String rule, Instant from, Instant to, String after) {
        Ledger ledger = ledgerOf(rule);
        checkOrder(from, to);
        return await(() -> {
            if (after.isEmpty()) {
                ledger.journal().book().join();
                upkeep.awaitImport(ledger);
            }
            Page page = new Page(List.of(), after);
            while (page.statements().isEmpty() && page.next() != null) {
                Scan scan = scan(ledger, page.next());
                page = new Page(
                        scan.rows().stream()
                                .map(StatementTable.Row::statement)
                                .filter(overlapping(from, to))
                                .toList(),
                        scan.last());
            }
            return page;
        });
    }

    private static void checkOrder(Instant from, Instant to) {
        if (!from.isBefore(to)) {
            throw new InvalidSettingException("from: " + from + " is not before " + to + ".", "Give a later to.");
        }
    }

    private static Predicate<Statement> overlapping(Instant from, Instant to) {
        return statement ->
                statement.getStart().isBefore(to) && statement.getEnd().isAfter(from);
    }

    static Scan scan(Ledger ledger, String after) {
        RecordIndex.Page page =
                ledger.host().index().page(ledger.ids().record(), ledger.ids().counter(), after);
        Scan scan = new Scan(new ArrayList<>(), new ArrayList<>(), page.last());
        page.byCaller().forEach((tag, stored) -> {
            RecordEditor editor = stored.record().length == 0 ? null : ledger.decode(tag, null, stored);
            if (editor != null) {
                allOf(editor, ledger, tag).stream()
                        .filter(statement -> statement.getUsed() > 0)
                        .forEach(statement -> scan.rows().add(new StatementTable.Row(tag, statement)));
            } else if (stored.record().length > 0) {
                scan.unreadable().add(tag);
            }
        });
        return scan;
    }
}
