package dev.ratelimit.internal.api;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.algorithm.WalletState;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.BudgetSelector;
import dev.ratelimit.internal.rulebook.Customers;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.Booking;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Customer;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.StoreUnavailableException;
import dev.ratelimit.internal.store.Stores;
import dev.ratelimit.internal.store.WalletBucket;
import dev.ratelimit.internal.store.Wallets;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CompletionException;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Finds the wallet of a customer whom code or an operator names, outside any request of theirs. */
public record BilledCustomers(
        Rulebook rulebook,
        Callers callers,
        BudgetSelector budgets,
        Customers customers,
        Stores stores,
        Function<Rule, Wallets> wallets,
        Warnings warnings) {

    ActiveRule rule(String name) {
        ActiveRule active = rulebook.get(name);
        if (!active.rule().billed()) {
            throw new InvalidSettingException(
                    "Rule '" + name + "' is not billed.",
                    "Set " + active.rule().about("billed") + "true, or name another rule.");
        }
        return active;
    }

    Caller caller(ActiveRule rule, @Nullable String customer) {
        Caller.Value value = Callers.given(customer);
        if (value.isMissing() || value.text().length() > Customer.MAX_NAME_CHARS) {
            throw new InvalidSettingException(
                    "customer: It is empty, or too long.", "Give 1 to " + Customer.MAX_NAME_CHARS + " characters.");
        }
        return callers.of(List.of(Callers.underRule(value, rule.rule())));
    }

    /** No request says what the plan is. So it is the one that the customer last called under, as far as their wallet tells. */
    Customer likely(ActiveRule rule, Caller caller, @Nullable WalletState known) {
        Budget own = budgets.ownBudget(rule, caller, () -> null);
        List<WalletState.Figures> periods = known == null ? List.of() : known.figures();
        long lastAllowance =
                periods.isEmpty() ? -1 : periods.get(periods.size() - 1).allowance();
        WalletBucket wallet = own != null && !own.isBlock()
                ? own.wallet()
                : Stream.concat(Stream.of(rule.standard()), rule.plans().values().stream())
                        .map(Budget::wallet)
                        .filter(each -> known != null && known.hasPeriodOf(each.limit()))
                        .min(Comparator.comparingLong(
                                each -> Math.abs(each.limit().count() - lastAllowance)))
                        .orElseGet(rule.standard()::wallet);
        Customer customer = customers.of(rule, caller, wallet, true, () -> null);
        return periods.isEmpty() || requireNonNull(known).hasPeriodOf(wallet.limit())
                ? customer
                : customer.withUnknownAnchor();
    }

    Reading book(ActiveRule rule, Caller caller, Customer customer, Booking.Purpose purpose, long units) {
        Command command = Booking.of(customer.wallet(), customer, purpose).command(caller.digest(), units);
        return whileAvailable(() -> stores.of(rule.rule()).book(command).join());
    }

    @Nullable
    WalletState read(ActiveRule rule, Caller caller) {
        Wallets.Page page = whileAvailable(
                () -> wallets.apply(rule.rule()).one(rule.standard().wallet().id(), caller.digest()));
        byte[] stored = page.byCaller().get(caller.digest());
        return stored == null ? null : decode(rule, stored, page.nowMicros());
    }

    @Nullable
    WalletState decode(ActiveRule rule, byte[] stored, long nowMicros) {
        WalletState state = WalletState.read(stored, rule.standard().wallet().keepMicros(), nowMicros);
        if (state == null) {
            warnings.raise(
                    rule.rule().name(),
                    "unreadable wallet",
                    () -> "What is stored of a customer under rule '"
                            + rule.rule().name()
                            + "' can't be read, so their statements are missing. Let nothing but the limiter write there.");
        }
        return state;
    }

    static <T> T whileAvailable(Supplier<T> call) {
        try {
            return call.get();
        } catch (StoreUnavailableException | CompletionException e) {
            throw new IllegalStateException(
                    "The store is unavailable. Try again later.",
                    e instanceof StoreUnavailableException
                            ? e
                            : new StoreUnavailableException("No answer came", e.getCause()));
        }
    }
}
