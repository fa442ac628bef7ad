package dev.ratelimit.internal.billing;

import dev.ratelimit.internal.rule.Limit;
import java.time.Instant;
import java.time.LocalDate;
import java.time.ZoneOffset;
import java.time.ZonedDateTime;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Works out one customer's statements from what they bought and what was really served, one call after the other at its final cost.
 * It shares no code with the ledger.
 *
 * <p>Two things are not known for sure. A call that overlaps a change may have come before or after it, and a call that was running when
 * its node was killed may have been booked or not. The ledger is right if it agrees with one of these histories.
 */
final class Judge {
    record Plan(String name, long allowance, long cap) {}

    record Bill(
            long start,
            long end,
            long used,
            long creditUsed,
            long overage,
            long excess,
            long creditLeft,
            long adjusted,
            Map<LocalDate, Long> days) {}

    /** {@code plan} is null if the call didn't know it. */
    static final class Served {
        final long from;
        final @Nullable Plan plan;
        long until = Long.MAX_VALUE;
        List<Long> costs = List.of(0L);

        Served(long from, @Nullable Plan plan) {
            this.from = from;
            this.plan = plan;
        }
    }

    /** It takes effect at some time between the two, and is replayed at the second. */
    static final class Change {
        final long from;
        long until = Long.MAX_VALUE;
        Consumer<Books> effect = books -> {};

        Change(long from) {
            this.from = from;
        }
    }

    private record Choice(long atMicros, long cost) {}

    final List<Served> calls = new ArrayList<>();
    final List<Change> changes = new ArrayList<>();
    /** When a grant expires, or a period that has an anchor ends. */
    final NavigableSet<Long> deadlines = new TreeSet<>();

    private final ChronoUnit period;

    Judge(ChronoUnit period) {
        this.period = period;
    }

    private static ZonedDateTime timeOf(long micros) {
        return Instant.EPOCH.plus(micros, ChronoUnit.MICROS).atZone(ZoneOffset.UTC);
    }

    /** The last edge of a period at or before the time, or with 1 the first after it. */
    long edge(@Nullable Long anchor, long micros, int ahead) {
        ZonedDateTime first = timeOf(anchor == null ? 0 : anchor);
        long nth = period.between(first, timeOf(micros)) + 2;
        while (first.plus(nth, period).isAfter(timeOf(micros))) {
            nth--;
        }
        return ChronoUnit.MICROS.between(
                Instant.EPOCH, first.plus(nth + ahead, period).toInstant());
    }

    private List<Choice> choicesOf(Served call, long now) {
        // A node that serves alone knows the store's time only to within a round trip.
        long from = call.from - SimulatedNode.TIMEOUT;
        long until = Math.min(call.until, now);
        Set<Long> times = new TreeSet<>(List.of(until));
        long midnight = until - until % Limit.DAY_MICROS;
        Stream.concat(Stream.of(midnight), deadlines.subSet(from, false, until, true).stream())
                .filter(edge -> edge > from)
                .forEach(edge -> times.add(edge - 1));
        for (Change change : changes) {
            if (change.from <= until && from <= change.until) {
                times.add(Math.min(change.until, now) - 1);
                times.add(Math.min(change.until, now) + 1);
                times.remove(until);
            }
        }
        return call.costs.stream()
                .distinct()
                .flatMap(cost ->
                        times.stream().limit(cost == 0 ? 1 : times.size()).map(time -> new Choice(time, cost)))
                .toList();
    }

    /** How many histories there are. */
    long doubt(long now) {
        return calls.stream()
                .mapToLong(call ->
                        Math.max(call.until > now ? 2 : 1, choicesOf(call, now).size()))
                .reduce(1, (one, other) -> Math.min(1 << 30, one * other));
    }

    /** The bills of a history that gives the ledger's, or else those of the first. */
    List<Bill> billsLike(List<Bill> ledgers, long now) {
        List<List<Choice>> choices =
                calls.stream().map(call -> choicesOf(call, now)).toList();
        int[] picked = new int[choices.size()];
        List<Bill> first = replay(choices, picked, now);
        for (List<Bill> bills = first; !bills.equals(ledgers); bills = replay(choices, picked, now)) {
            int place = 0;
            while (place < picked.length
                    && ++picked[place] == choices.get(place).size()) {
                picked[place++] = 0;
            }
            if (place == picked.length) {
                return first;
            }
        }
        return ledgers;
    }

    private List<Bill> replay(List<List<Choice>> choices, int[] picked, long now) {
        record Step(long atMicros, Consumer<Books> effect) {}
        List<Step> steps = new ArrayList<>();
        changes.forEach(change -> steps.add(new Step(change.until, change.effect)));
        for (int i = 0; i < calls.size(); i++) {
            Choice choice = choices.get(i).get(picked[i]);
            Plan plan = calls.get(i).plan;
            steps.add(new Step(choice.atMicros(), books -> books.use(choice.cost(), plan)));
        }
        steps.sort(Comparator.comparingLong(Step::atMicros));
        Books books = new Books();
        for (Step step : steps) {
            books.moveTo(step.atMicros());
            step.effect().accept(books);
        }
        books.moveTo(now);
        return books.bills();
    }

    private static final class Topup {
        long left;
        int fromUse;
        int untilUse = Integer.MAX_VALUE;
        long expiresAt;
    }

    private static final class Use {
        long units;
        long atMicros;
        Plan plan;
    }

    private static final class Stretch {
        long start;
        long end;
        long adjusted;
        int firstUse;
        int endUse = Integer.MAX_VALUE;
        long closedAt;
    }

    /** The customer's history, as one who knew each final cost at once would write it down. */
    final class Books {
        private final List<Use> uses = new ArrayList<>();
        private final Map<String, Topup> topups = new LinkedHashMap<>();
        private final List<Stretch> periods = new ArrayList<>();
        private @Nullable Plan plan;
        private @Nullable Long anchor;
        private long now;

        private Stretch running() {
            return periods.get(periods.size() - 1);
        }

        private void begin(long start) {
            Stretch next = new Stretch();
            next.start = start;
            next.end = edge(anchor, now, 1);
            next.firstUse = uses.size();
            periods.add(next);
        }

        private void end(long end, long closedAt) {
            running().end = end;
            running().closedAt = closedAt;
            running().endUse = uses.size();
            // An empty use keeps what follows apart from what came before.
            mark();
            begin(Math.max(end, edge(anchor, now, 0)));
        }

        void moveTo(long micros) {
            now = micros;
            if (!periods.isEmpty() && now >= running().end) {
                end(running().end, running().end);
            }
        }

        private int mark() {
            use(0, plan);
            return uses.size();
        }

        void use(long units, @Nullable Plan stated) {
            Use use = new Use();
            use.units = units;
            use.atMicros = now;
            use.plan = stated != null ? stated : plan;
            uses.add(use);
        }

        void subscribe(Plan bought, @Nullable Long newAnchor) {
            boolean cuts = !periods.isEmpty()
                    && newAnchor != null
                    && !newAnchor.equals(anchor)
                    && newAnchor > running().start
                    && newAnchor <= now;
            plan = bought;
            anchor = newAnchor;
            if (cuts) {
                end(newAnchor, now);
            } else if (periods.isEmpty()) {
                begin(edge(anchor, now, 0));
            }
        }

        void close(long end) {
            end(end, end);
        }

        void grant(String id, long units, long expiresAt) {
            Topup topup = new Topup();
            topup.left = units;
            topup.fromUse = mark();
            topup.expiresAt = expiresAt;
            topups.put(id, topup);
        }

        void revoke(String id) {
            topups.get(id).untilUse = Math.min(topups.get(id).untilUse, mark());
        }

        void adjust(long units) {
            running().adjusted += units;
            use(Math.max(0, units), null);
            takeBack(Math.max(0, -units));
        }

        /** Its own period is final. A period has one grant for what its use doesn't cover. */
        void refundLate(long units) {
            long rest = takeBack(units);
            String id = "refund " + periods.size();
            if (rest > 0 && topups.containsKey(id)) {
                topups.get(id).left += rest;
            } else if (rest > 0) {
                grant(id, rest, Moment.NEVER_MICROS);
            }
        }

        /** Gives what the running period didn't have. */
        private long takeBack(long units) {
            long left = units;
            for (int i = uses.size() - 1; i >= running().firstUse; i--) {
                long taken = Math.min(left, uses.get(i).units);
                uses.get(i).units -= taken;
                left -= taken;
            }
            return left;
        }

        private List<Topup> validAt(int use, long atMicros) {
            return topups.values().stream()
                    .filter(topup -> topup.fromUse <= use && use < topup.untilUse && atMicros < topup.expiresAt)
                    .sorted(Comparator.comparingLong(topup -> topup.expiresAt))
                    .toList();
        }

        List<Bill> bills() {
            List<Bill> bills = new ArrayList<>();
            for (Stretch stretch : periods) {
                long[] paid = new long[4];
                Map<LocalDate, Long> days = new TreeMap<>();
                int endUse = Math.min(stretch.endUse, uses.size());
                for (int i = stretch.firstUse; i < endUse; i++) {
                    Use use = uses.get(i);
                    if (use.units > 0) {
                        days.merge(timeOf(use.atMicros).toLocalDate(), use.units, Long::sum);
                        pay(use, validAt(i, use.atMicros), paid);
                    }
                }
                long left = validAt(endUse, stretch.closedAt == 0 ? now : stretch.closedAt).stream()
                        .mapToLong(topup -> topup.left)
                        .sum();
                if (!days.isEmpty()) {
                    bills.add(new Bill(
                            stretch.start,
                            stretch.end,
                            LongStream.of(paid).sum(),
                            paid[1],
                            paid[2],
                            paid[3],
                            left,
                            stretch.adjusted,
                            days));
                }
            }
            return bills;
        }

        private static void pay(Use use, List<Topup> credit, long[] paid) {
            long owed = use.units;
            long part = Math.min(owed, Math.max(0, use.plan.allowance() - paid[0]));
            paid[0] += part;
            owed -= part;
            for (Topup topup : credit) {
                part = Math.min(owed, topup.left);
                topup.left -= part;
                paid[1] += part;
                owed -= part;
            }
            part = Math.min(owed, Math.max(0, use.plan.cap() - paid[2]));
            paid[2] += part;
            paid[3] += owed - part;
        }
    }
}
