package dev.ratelimit.internal.engine;

import dev.ratelimit.Quota;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.store.Patience;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** All that one request has been granted, over its stages. An async request touches it from several threads. */
public final class Visit {

    /** A request that calls limited methods in a loop keeps only its first tickets on record. */
    private static final int MAX_TICKETS = 1_000;

    private final Patience patience = new Patience();
    private final List<Ticket> tickets = new ArrayList<>(2);
    private final Set<Ticket> priced = new HashSet<>();
    private final List<Consumer<Boolean>> atEnd = new ArrayList<>(0);
    private boolean open;
    private boolean sawRefusal;

    /** A visit whose owner will call {@link #end}. */
    public static Visit opened() {
        Visit visit = new Visit();
        visit.open = true;
        return visit;
    }

    Patience patience() {
        return patience;
    }

    synchronized void add(Ticket ticket, boolean hasOwnPrice) {
        if (tickets.size() < MAX_TICKETS) {
            tickets.add(ticket);
            if (hasOwnPrice) {
                priced.add(ticket);
            }
        }
    }

    /** The latest ticket on which this request has paid the rule for this caller. */
    synchronized @Nullable Ticket paid(Rule rule, String caller) {
        for (int i = tickets.size() - 1; i >= 0; i--) {
            Ticket ticket = tickets.get(i);
            if (!ticket.isCancelled()
                    && ticket.rule().id().equals(rule.id())
                    && ticket.verdict().claim().caller().equals(caller)) {
                return ticket;
            }
        }
        return null;
    }

    synchronized boolean hasOwnPrice(Ticket ticket) {
        return priced.contains(ticket);
    }

    synchronized void noteRefusal() {
        sawRefusal = true;
    }

    public synchronized boolean sawRefusal() {
        return sawRefusal;
    }

    /** The request is refused: gives back all that it was charged, except real costs that were settled. */
    public void cancel() {
        snapshot().stream().filter(ticket -> !ticket.isSettled()).forEach(Ticket::cancel);
    }

    /** The latest quota of each policy. */
    public Collection<Quota> quotas(List<Quota> newest) {
        List<Quota> all = new ArrayList<>();
        snapshot().forEach(ticket -> LimitQuota.addAll(ticket.verdict(), ticket.isCancelled(), all));
        all.addAll(newest);
        if (all.size() < 2) {
            return all;
        }
        Map<String, Quota> byPolicy = new LinkedHashMap<>();
        all.forEach(quota -> byPolicy.merge(quota.getPolicy(), quota, Visit::tighter));
        return byPolicy.values();
    }

    private static Quota tighter(Quota earlier, Quota later) {
        return later.isViolated() || (!earlier.isViolated() && later.getRemaining() <= earlier.getRemaining())
                ? later
                : earlier;
    }

    /** Has the request's end tell {@code action} whether it failed. Returns false if no end will be reported. */
    public synchronized boolean atEnd(Consumer<Boolean> action) {
        return open && atEnd.add(action);
    }

    /** {@code failed} is asked only if something depends on it. Later calls do nothing. */
    public void end(BooleanSupplier failed) {
        List<Consumer<Boolean>> actions;
        synchronized (this) {
            open = false;
            actions = List.copyOf(atEnd);
            atEnd.clear();
        }
        if (!actions.isEmpty()) {
            boolean outcome = failed.getAsBoolean();
            actions.forEach(action -> action.accept(outcome));
        }
    }

    /** Store calls are made on a copy, outside the monitor, which would pin a virtual thread. */
    private synchronized List<Ticket> snapshot() {
        return List.copyOf(tickets);
    }
}
