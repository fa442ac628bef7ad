package dev.ratelimit.internal.region;

import dev.ratelimit.internal.rule.Limit;
import java.math.RoundingMode;
import java.util.Map;
import java.util.OptionalLong;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What one region has lent and borrowed for one global bucket.
 *
 * <p>A region lends only from its own fixed share, and sets the units aside before it offers them. It takes them back
 * when the borrower says that they are unspent, or when the loan has lapsed so long ago that nothing spent under it
 * still counts. So the sum holds whatever happens to the reports.
 *
 * <p>A step has two halves. {@link #aim} lowers the share; with that in force the use is read again, and
 * {@link #commit} gives away only what is unspent. With 500 each of 1000/day and 400 spent here, 100 can move.
 */
final class LoanBook {
    /** The most that the regions' clocks may differ. */
    static final long MAX_SKEW_MICROS = 10 * Limit.SECOND_MICROS;

    private final GlobalBucket global;
    private final long now;
    private final long termMicros;
    private final long asked;
    private final Map<String, Loan> offers;
    private final Map<String, Loan> loans;
    private final OptionalLong demandPerPeriod;
    private Map<String, Long> targets = Map.of();

    LoanBook(GlobalBucket global, RegionStore.Page page, long termMicros) {
        this.global = global;
        this.now = page.nowMicros();
        this.termMicros = termMicros;
        this.asked = page.asked();
        String[] body = (page.version() == 0 ? "0;0;;" : page.body()).split(";", -1);
        long units = Math.max(0, asked - Long.parseLong(body[0]));
        long micros = Math.max(1, now - Long.parseLong(body[1]));
        this.demandPerPeriod = page.version() == 0
                ? OptionalLong.empty()
                : OptionalLong.of(
                        GlobalBucket.scale(units, global.whole().periodMicros(), micros, RoundingMode.CEILING));
        this.offers = Loan.parse(body[2]);
        this.loans = Loan.parse(body[3]);
        offers.values().removeIf(offer -> now >= forgottenAt(offer) + MAX_SKEW_MICROS);
        loans.values().removeIf(loan -> now >= forgottenAt(loan));
    }

    /** Empty for a new loan book, which has counted nothing yet. */
    OptionalLong demandPerPeriod() {
        return demandPerPeriod;
    }

    private long forgottenAt(Loan loan) {
        return loan.untilMicros() + global.horizonMicros();
    }

    /** Takes in what another region has reported, however long ago. */
    void hear(String region, @Nullable Loan theirOffer, @Nullable Loan theirLoan) {
        Loan loan = loans.getOrDefault(region, Loan.NONE);
        if (theirOffer != null && theirOffer.version() > loan.version() && now < forgottenAt(theirOffer)) {
            loans.put(region, theirOffer.holding(Math.max(loan.held(), theirOffer.amount())));
        }
        Loan offer = offers.get(region);
        // A borrower that hasn't seen the last raise may yet accept it.
        if (offer != null && theirLoan != null && theirLoan.version() >= offer.raisedVersion()) {
            offers.put(region, offer.holding(Math.min(offer.held(), Math.max(offer.amount(), theirLoan.held()))));
        }
    }

    /** Stops using what is to be lent. */
    void aim(Map<String, Long> amountsToLend) {
        targets = amountsToLend;
    }

    /** Gives back and lends as much as is unspent, now that the lower share is in force. */
    void commit(long spent) {
        long free = Math.max(0, global.fixed() - held(offers) + held(loans) - Math.max(spent, share()));
        for (Map.Entry<String, Loan> entry : loans.entrySet()) {
            Loan loan = entry.getValue();
            long returned = Math.min(free, loan.held() - loan.amount());
            entry.setValue(loan.holding(loan.held() - returned));
            free -= returned;
        }
        free = Math.min(free, global.fixed() - held(offers) - own());
        for (Map.Entry<String, Long> target : targets.entrySet()) {
            Loan offer = offers.getOrDefault(target.getKey(), Loan.NONE);
            long added = Math.min(free, Math.max(0, target.getValue() - offer.held()));
            free -= added;
            long amount = Math.min(target.getValue(), offer.held() + added);
            // Times serve as versions, so that they go on growing after a loan book has expired.
            long version = Math.max(offer.version() + 1, now);
            long raised = amount > offer.amount() ? version : offer.raisedVersion();
            long until = amount > 0 ? Math.max(offer.untilMicros(), now + termMicros) : offer.untilMicros();
            offers.put(target.getKey(), new Loan(amount, offer.held() + added, version, raised, until));
        }
        offers.values().removeIf(offer -> offer.held() == 0);
    }

    private static long held(Map<String, Loan> loans) {
        return loans.values().stream().mapToLong(Loan::held).sum();
    }

    private long own() {
        long aimedAt = targets.values().stream().mapToLong(Long::longValue).sum();
        return global.fixed() - Math.max(held(offers), aimedAt);
    }

    private Stream<Loan> usableLoans() {
        return loans.values().stream().filter(loan -> loan.amount() > 0 && loan.untilMicros() > now);
    }

    private long share() {
        return own() + usableLoans().mapToLong(Loan::amount).sum();
    }

    RegionStore.Terms terms() {
        return new RegionStore.Terms(
                global.limitAt(own()),
                global.limitAt(share()),
                usableLoans().mapToLong(Loan::untilMicros).min().orElse(0));
    }

    /** The same, with the end of the loans counted from the reading of the loan book. */
    RegionStore.Terms termsFromNow() {
        RegionStore.Terms terms = terms();
        return new RegionStore.Terms(terms.own(), terms.lent(), terms.loansEndMicros() - now);
    }

    /** Once the loan book is gone the fixed share applies, so it must outlive all that it records. */
    long lifeMicros() {
        return Stream.concat(offers.values().stream(), loans.values().stream())
                .mapToLong(loan -> forgottenAt(loan) + MAX_SKEW_MICROS - now)
                .reduce(termMicros, Math::max);
    }

    RegionReport regionReport(long want) {
        boolean open = want > global.fixed()
                || usableLoans().findAny().isPresent()
                || offers.values().stream().anyMatch(offer -> offer.amount() > 0);
        return new RegionReport(open, want, offers, loans);
    }

    /** Part of the stored format. */
    String body() {
        return asked + ";" + now + ";" + Loan.spell(offers) + ";" + Loan.spell(loans);
    }
}
