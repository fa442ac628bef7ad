package dev.ratelimit.internal.billing;

import dev.ratelimit.Statement;
import dev.ratelimit.internal.rule.Limit;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** A statement. It has nothing but its getters, so that any JSON library writes just those. */
public final class PeriodStatement implements Statement {
    private final String id;
    private final String customer;
    private final Period period;
    private final Figures figures;
    private final long creditLeft;
    private final long reserved;
    private final boolean isFinal;

    private PeriodStatement(
            String owner, String customer, Period period, Split.Result result, long reserved, boolean isFinal) {
        this.id = period.importedId.isEmpty() ? idOf(owner, period.startMicros) : period.importedId;
        this.customer = customer;
        this.period = period;
        this.figures = result.figures();
        this.creditLeft = result.creditLeft();
        this.reserved = reserved;
        this.isFinal = isFinal;
    }

    /** One for each period of the record, the oldest first. {@code key} names the ledger and the customer. */
    static List<Statement> allOf(RecordEditor editor, String key) {
        CustomerRecord record = editor.record;
        String owner = record.importedOwner.isEmpty() ? key : record.importedOwner;
        List<Statement> all = new ArrayList<>();
        for (Period period : record.history) {
            all.add(new PeriodStatement(
                    owner, record.name, period, new Split.Result(period.fixed, period.fixedCreditLeft), 0, true));
        }
        Split split = editor.split();
        for (int i = 0; i < record.open.size(); i++) {
            long reserved = i == record.open.size() - 1 ? Counters.reservedIn(record, editor.now) : 0;
            all.add(new PeriodStatement(
                    owner, record.name, record.open.get(i), split.periods().get(i), reserved, false));
        }
        return all;
    }

    /** Invoices refer to it, so it is spelled the same in every release. */
    static String idOf(String owner, long startMicros) {
        return UUID.nameUUIDFromBytes((owner + " " + startMicros).getBytes(StandardCharsets.UTF_8))
                .toString();
    }

    @Override
    public String getId() {
        return id;
    }

    @Override
    public String getCustomer() {
        return customer;
    }

    @Override
    public Instant getStart() {
        return Moment.instantOf(period.startMicros);
    }

    @Override
    public Instant getEnd() {
        return Moment.instantOf(period.endMicros);
    }

    @Override
    public long getAllowance() {
        return figures.allowance == Limit.UNLIMITED_COUNT ? Long.MAX_VALUE : figures.allowance;
    }

    @Override
    public long getUsed() {
        return figures.used();
    }

    @Override
    public long getCreditUsed() {
        return figures.creditUsed;
    }

    @Override
    public long getOverage() {
        return figures.overage;
    }

    @Override
    public long getExcess() {
        return figures.excess;
    }

    @Override
    public long getReserved() {
        return reserved;
    }

    @Override
    public long getAdjusted() {
        return period.adjusted;
    }

    @Override
    public @Nullable String getPlan() {
        return figures.plan.isEmpty() ? null : figures.plan;
    }

    @Override
    public SortedMap<LocalDate, Long> getDays() {
        SortedMap<LocalDate, Long> days = new TreeMap<>();
        figures.days.forEach((day, units) -> days.put(LocalDate.ofEpochDay(day), units));
        return Collections.unmodifiableSortedMap(days);
    }

    @Override
    public long getCreditLeft() {
        return creditLeft;
    }

    @Override
    public boolean isFinal() {
        return isFinal;
    }

    private List<Object> values() {
        return List.of(id, customer, toString(), figures.plan, figures.days, reserved, period.adjusted, isFinal);
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof PeriodStatement that && values().equals(that.values());
    }

    @Override
    public int hashCode() {
        return values().hashCode();
    }

    /** Leaves the customer out, since it may get logged. */
    @Override
    public String toString() {
        return "Statement from " + getStart() + " to " + getEnd() + ": used " + getUsed() + " of " + getAllowance()
                + ", credit used " + getCreditUsed() + ", overage " + getOverage() + ", excess " + getExcess()
                + ", credit left " + getCreditLeft();
    }
}
