package dev.ratelimit.simulation;

import static dev.ratelimit.internal.billing.World.SECOND;

import dev.ratelimit.internal.rule.Algorithm;
import java.util.ArrayList;
import java.util.List;

/**
 * What the history shows of one budget. A caller can't see when the store decided, or whether a call that got no answer has landed. So
 * there are two figures for its use, one that is certain and one that is possible, and a law is broken only if it is under both.
 *
 * @param requests those that share the budget, in order of arrival
 */
record Evidence(History history, List<Request> requests) {
    /** The longest that a healthy store takes, with the wait for the batch ahead. */
    static final long ROUND_TRIP = 4 * Network.LATENCY + 10;
    /** From the end of a fault until all is as before it. */
    static final long RECOVERY = SECOND;

    private static final long SLOT_LIFE = 15 * SECOND;
    // How long a refusal is remembered.
    static final long MEMORY = SECOND;

    Setup setup() {
        return history.setup();
    }

    boolean isCalm(long from, long to) {
        return !history.hasFaultIn(from - RECOVERY, to);
    }

    /** How long before its answer a request may have been decided. */
    long doubtOf(Request request) {
        // A leaky bucket's delay starts when the store's reply comes, so a slow reply makes the turn late.
        long replied = setup().uses(Algorithm.LEAKY_BUCKET) ? request.asked : request.answered;
        return isCalm(replied, request.answered) ? ROUND_TRIP : Setup.TIMEOUT;
    }

    long earliest(Request request) {
        return request.isApproximate ? request.answered : Math.max(request.asked, request.answered - doubtOf(request));
    }

    /** Whether the store may have run a call for it whose answer was lost. */
    boolean mayHaveLanded(Request request) {
        return request.waited() > 0 && !isCalm(request.asked, request.answered + ROUND_TRIP);
    }

    /** When the last of what its node sent at that time has reached the store. */
    long landedBy(Request request, long sent) {
        long end = sent;
        for (Fault fault : history.faults()) {
            end = fault.node() == request.node && fault.from() <= end + RECOVERY ? Math.max(end, fault.to()) : end;
        }
        return isCalm(sent, sent + ROUND_TRIP) ? sent + ROUND_TRIP : end + RECOVERY;
    }

    /** What these served requests have used at the least. */
    double certainUse(Rate rate, List<Request> served, long now) {
        List<Rate.Use> uses = new ArrayList<>();
        // A leaky bucket's turns are compared only with those nearby.
        long from = rate.algorithm() == Algorithm.LEAKY_BUCKET ? now - MEMORY : 0;
        for (Request each : served) {
            long refund = each.ended <= now ? each.refund : 0;
            if (each.answered <= now && each.answered >= from) {
                long paid = earliest(each) - (each.isApproximate ? 0 : setup().lease());
                uses.add(new Rate.Use(paid, each.cost));
                if (refund > 0) {
                    uses.add(new Rate.Use(rate.isBucket() ? Math.min(now, landedBy(each, each.ended)) : paid, -refund));
                }
            }
        }
        return rate.usedAt(now, uses);
    }

    boolean isWithin(Rate rate, double used, Request request) {
        if (rate.algorithm() != Algorithm.LEAKY_BUCKET) {
            return used <= rate.burst() + Judge.ROUNDING;
        }
        double early = used - setup().maxCost() - Judge.ROUNDING;
        return early <= 0 || early <= turnsGivenBack(request);
    }

    /** A leaky bucket's turn that is given back goes to the end of the queue, where it can fall together with another. */
    long turnsGivenBack(Request request) {
        long from = request.answered - 2 * setup().maxWait() - MEMORY;
        return requests.stream()
                .filter(each ->
                        !each.isServed() && each.asked <= request.answered && landedBy(each, each.answered) >= from)
                .filter(each -> each.gaveUp != Request.NEVER || mayHaveLanded(each) || mayLackAPlace(each))
                .mapToLong(each -> each.cost)
                .sum();
    }

    /** One caller may take half of the places of {@code max-waiting}. */
    boolean mayLackAPlace(Request request) {
        long others = 0;
        for (Request each : history.requests()) {
            others += each != request
                            && each.node == request.node
                            && each.waited() > 0
                            && each.isPendingIn(request.asked, request.answered)
                    ? 1
                    : 0;
        }
        return setup().maxWait() > 0 && others >= setup().maxWaiting() / 2;
    }

    /** The most that the asker's node may take to be in use at a time, from all that others had been granted by the horizon. */
    double possibleUse(Request asker, long now, long horizon) {
        List<Rate.Use> uses = new ArrayList<>();
        boolean isLeaky = setup().uses(Algorithm.LEAKY_BUCKET);
        long since = Math.min(now, horizon - doubtOf(asker));
        for (Request each : requests) {
            if (each.asked > horizon) {
                break;
            }
            if (mayHaveLanded(each)) {
                long calls = setup().maxWait() == 0 ? 1 : 2 + each.waited() / Setup.TIMEOUT;
                uses.add(new Rate.Use(Math.min(now, landedBy(each, each.answered)), calls * each.cost));
            } else if (each == asker || each.isApproximate) {
                continue;
            } else if (each.isServed() && (isLeaky || earliest(each) <= horizon)) {
                long latest = isLeaky && setup().slots() == 0 ? each.asked + ROUND_TRIP : each.answered;
                uses.add(new Rate.Use(Math.min(now, latest), each.cost - knownRefund(each, asker, since)));
            } else if (isLeaky && each.answered > since - MEMORY - ROUND_TRIP) {
                // It may have had a turn, which it gave back.
                uses.add(new Rate.Use(Math.min(now, each.answered), each.cost));
            }
        }
        return setup().rate().usedAt(now, uses);
    }

    private long knownRefund(Request settled, Request asker, long since) {
        long shown = settled.ended + 2 * ROUND_TRIP + (settled.node == asker.node && !setup().isFair() ? 0 : MEMORY);
        return settled.refund > 0 && shown < Math.min(since, asker.asked) && isCalm(settled.ended, shown)
                ? settled.refund
                : 0;
    }

    /** Whether the rate may have had no room for so many units. */
    boolean mayBeSpent(Request asker, double units, long now, long horizon) {
        Rate rate = setup().rate();
        if (rate == null) {
            return false;
        }
        double used = possibleUse(asker, now, horizon) + possiblyLeased(now, horizon) + 1e-6;
        return rate.algorithm() == Algorithm.LEAKY_BUCKET
                ? used > rate.unitsIn(setup().maxWait() - (setup().slots() > 0 ? asker.waited() : 0)) + 2e-6
                : used + units > rate.burst() + 2e-6;
    }

    /** A node holds two blocks of half a lease's worth of its recent demand. */
    private long possiblyLeased(long now, long horizon) {
        long from = Math.min(now, horizon) - 4 * setup().lease() - MEMORY;
        if (setup().lease() == 0) {
            return 0;
        }
        if (history.hasFaultIn(from - 5 * setup().rate().period(), horizon)) {
            // Blocks may have been lost.
            return setup().rate().burst();
        }
        return requests.stream()
                .filter(each -> each.isServed() && each.isPendingIn(from, horizon))
                .mapToLong(each -> each.cost)
                .sum();
    }

    /** Whether others may have held all slots but fewer than so many, at some moment of that stretch. */
    boolean mayLackSlots(Request asker, long wanted, long from, long to) {
        if (setup().slots() == 0) {
            return false;
        }
        boolean isLeaky = setup().uses(Algorithm.LEAKY_BUCKET);
        long held = 0;
        for (Request each : requests) {
            long done = each.isServed() ? each.ended : each.answered;
            long death = history.deathOf(each.node);
            boolean isOrphan = death != Request.NEVER && landedBy(each, done) >= death;
            long taken = isLeaky || isOrphan ? each.asked : earliest(each);
            long freed = isOrphan ? death + SLOT_LIFE : done;
            boolean mayHold = each != asker && (each.isServed() || isOrphan || isLeaky);
            held += mayHold && taken <= to && freed + ROUND_TRIP >= from ? 1 : 0;
        }
        return held + wanted > setup().slots() || !isCalm(from - RECOVERY, to);
    }

    /** Those who came before it on its node, and were still waiting in that stretch. */
    List<Request> aheadOf(Request asker, long from, long to) {
        return requests.subList(0, requests.indexOf(asker)).stream()
                .filter(each -> each.node == asker.node && each.isPendingIn(from, to))
                .toList();
    }
}
