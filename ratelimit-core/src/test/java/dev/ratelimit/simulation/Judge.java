package dev.ratelimit.simulation;

import static dev.ratelimit.internal.billing.World.MILLI;

import dev.ratelimit.Decision;
import dev.ratelimit.internal.rule.Algorithm;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** Holds the requests of one budget to what the manual promises while the store answers. Each law is a method. */
final class Judge {
    static final double ROUNDING = 1e-3;

    // A slot that another node frees is seen within 50 ms.
    private static final long NOTICE = 50 * MILLI + 3 * Evidence.ROUND_TRIP;
    private static final long SMALL_LIMIT = 20;

    private final Evidence evidence;
    private final Setup setup;
    private final List<Request> requests;
    private final List<Request> served;
    private final boolean isLeaky;
    /** Under fair shares, room may be kept for another caller. */
    private final boolean hasRivals;

    private Judge(Evidence evidence) {
        this.evidence = evidence;
        this.setup = evidence.setup();
        this.requests = evidence.requests();
        this.served = requests.stream()
                .filter(each -> each.isServed() && !each.isApproximate)
                .toList();
        this.isLeaky = setup.uses(Algorithm.LEAKY_BUCKET);
        this.hasRivals = requests.stream().map(each -> each.caller).distinct().count() > 1;
    }

    static void check(History history) {
        history.requests().stream()
                .collect(Collectors.groupingBy(each -> history.setup().isFair() ? "" : each.caller))
                .values()
                .forEach(requests -> {
                    Evidence evidence = new Evidence(history, requests);
                    new Judge(evidence).check();
                    new OutageJudge(evidence).check();
                });
    }

    static void require(boolean holds, String law, Request request) {
        if (!holds) {
            throw new AssertionError("The law \"" + law + "\" is broken by " + request);
        }
    }

    private void check() {
        requests.forEach(this::isAnsweredInTime);
        // Each check reads all that came before, so of a long history a sample is taken.
        for (int i = 0; i < served.size(); i += 1 + served.size() / 200) {
            staysWithinTheRate(served.get(i));
        }
        served.forEach(this::staysWithinTheSlots);
        served.forEach(this::overtakesNobody);
        requests.forEach(this::waitsOnlyWhileThereIsNoRoom);
        for (Request request : requests) {
            if (request.reason == Decision.Reason.LIMIT && !request.isApproximate) {
                require(mayLackRoom(request), "Nobody is refused while there is room", request);
                hasAnHonestRetryAfter(request);
            }
            require(request.reason != Decision.Reason.NEVER_FITS, "A cost within the burst fits some time", request);
        }
        if (setup.ban() > 0) {
            bansLastTheirTime();
        }
        sharesAreFair();
    }

    private void isAnsweredInTime(Request request) {
        // A waiter may be asking just as its time ends, and then once more, to begin a ban.
        long longest = setup.maxWait() == 0 ? Setup.TIMEOUT : setup.maxWait() + 2 * Setup.TIMEOUT;
        long patience = evidence.isCalm(request.asked, request.answered)
                ? setup.maxWait() + 3 * Evidence.ROUND_TRIP
                : longest + MILLI;
        require(request.waited() <= patience, "A request is answered within its max-wait and the timeout", request);
        require(
                request.gaveUp == Request.NEVER || request.answered <= request.gaveUp + 2 * Setup.TIMEOUT + MILLI,
                "A request that gives up waits for no turn",
                request);
    }

    private void staysWithinTheRate(Request request) {
        Rate rate = setup.rate();
        if (rate != null) {
            double used = evidence.certainUse(rate, served, request.answered);
            require(evidence.isWithin(rate, used, request), "No more is served than the rate", request);
        }
    }

    private void staysWithinTheSlots(Request request) {
        if (setup.slots() > 0) {
            long running = served.stream()
                    .filter(each -> each.answered <= request.answered && each.ended > request.answered)
                    .count();
            require(running <= setup.slots(), "No more run at once than there are slots", request);
        }
    }

    private void overtakesNobody(Request request) {
        if (setup.maxWait() == 0) {
            return;
        }
        boolean holdsAcrossNodes = isLeaky && setup.slots() == 0;
        long doubt = evidence.isCalm(request.asked, request.answered) ? Evidence.ROUND_TRIP : Setup.TIMEOUT;
        for (Request other : served) {
            boolean isAhead = other.asked < request.asked
                    && other.answered > request.answered
                    && other.caller.equals(request.caller)
                    && (holdsAcrossNodes || other.node == request.node)
                    && other.asked + 2 * Math.max(doubt, evidence.doubtOf(other)) < request.asked;
            require(
                    !isAhead
                            || evidence.earliest(other) <= request.answered
                            || (isLeaky ? evidence.turnsGivenBack(request) > 0 : mayHaveAskedBesideOthers(request)),
                    "A caller's requests wait in order of arrival",
                    request);
        }
    }

    /** Those for whom the last answer had room ask together. They can change places if that room is gone, as when another node took it. */
    private boolean mayHaveAskedBesideOthers(Request request) {
        long doubt = evidence.doubtOf(request);
        return (setup.nodes() > 1 || hasRivals || doubt > Evidence.ROUND_TRIP)
                && requests.stream()
                        .anyMatch(each -> each != request
                                && each.node == request.node
                                && each.answered <= request.answered
                                && each.answered + 2 * doubt >= request.answered);
    }

    private void waitsOnlyWhileThereIsNoRoom(Request request) {
        if (isLeaky || hasRivals || !evidence.isCalm(request.asked, request.answered)) {
            return;
        }
        for (long from = request.asked; from + NOTICE < request.answered; from += 4 * NOTICE) {
            long to = from + NOTICE;
            require(
                    evidence.mayBeSpent(request, setup.maxCost(), from, to)
                            || evidence.mayLackSlots(request, 1, from, to),
                    "A waiter is served as soon as there is room",
                    request);
        }
    }

    private boolean mayLackRoom(Request request) {
        long asked = request.asked;
        long answered = request.answered;
        if (hasRivals || request.gaveUp != Request.NEVER || evidence.mayLackAPlace(request)) {
            return true;
        }
        if (setup.maxWait() == 0 || (isLeaky && setup.slots() == 0)) {
            return evidence.mayBeSpent(request, request.cost, asked, answered)
                    || evidence.mayLackSlots(request, 1, asked, answered);
        }
        long doubt = evidence.doubtOf(request);
        List<Request> ahead = evidence.aheadOf(request, asked, answered);
        long lastChance = asked + setup.maxWait() - 2 * doubt;
        if (answered >= lastChance && evidence.mayLackSlots(request, 1 + ahead.size(), lastChance - NOTICE, answered)) {
            return true;
        }
        if (isLeaky) {
            return evidence.mayBeSpent(request, request.cost, asked, answered);
        }
        if (ahead.isEmpty()) {
            return evidence.mayBeSpent(request, request.cost, lastChance, answered);
        }
        double coming = setup.uses(Algorithm.TOKEN_BUCKET) && request.waited() <= doubt
                ? setup.rate().unitsIn(lastChance - asked)
                : 0;
        long wanted = request.cost + ahead.stream().mapToLong(each -> each.cost).sum();
        return evidence.mayBeSpent(request, wanted - coming, asked, answered);
    }

    private void hasAnHonestRetryAfter(Request request) {
        require(request.retryAfter > 0, "A refusal says when to retry", request);
        if (setup.rate() == null
                || setup.slots() > 0
                || setup.maxWait() > 0
                || hasRivals
                || !evidence.isCalm(request.asked, request.answered)) {
            return;
        }
        long justBefore = Math.max(request.asked, request.asked + request.retryAfter - 10);
        require(
                evidence.mayBeSpent(request, request.cost, justBefore, request.answered),
                "Retry-After is no longer than it must be",
                request);
        // The refusal may be a remembered one, which knows nothing of what was served since.
        long known = request.asked - (setup.remembersRefusals() ? Evidence.MEMORY : 0) - Setup.TIMEOUT;
        List<Request> before =
                served.stream().filter(each -> each.answered < known).toList();
        long retry = request.answered + request.retryAfter + evidence.doubtOf(request);
        double used = evidence.certainUse(setup.rate(), before, retry);
        require(
                isLeaky ? used <= ROUNDING : used + request.cost <= setup.rate().burst() + ROUNDING,
                "There is room after Retry-After",
                request);
    }

    private void bansLastTheirTime() {
        List<Request> banned = requests.stream()
                .filter(each -> each.reason == Decision.Reason.BANNED && !each.isApproximate)
                .toList();
        List<Request> starters = new ArrayList<>(requests.stream()
                .filter(each -> evidence.mayHaveLanded(each)
                        || (each.reason == Decision.Reason.BANNED && !each.isApproximate && mayLackRoom(each)))
                .toList());
        for (Request request : banned) {
            long begun = starters.stream()
                    .filter(each -> each.asked <= request.answered
                            && evidence.landedBy(each, each.answered) + setup.ban() >= request.asked)
                    .mapToLong(each -> evidence.mayHaveLanded(each) ? each.asked : evidence.earliest(each))
                    .min()
                    .orElse(Request.NEVER);
            require(begun != Request.NEVER, "A ban needs a refusal, and ends on time", request);
            // Attempts meanwhile don't extend it.
            starters.removeIf(each -> !evidence.mayHaveLanded(each)
                    && each.asked > request.answered
                    && each.answered < begun + setup.ban());
            for (Request other : served) {
                require(
                        other.asked <= request.answered || other.answered >= begun + setup.ban(),
                        "Nobody is served under a ban",
                        other);
            }
        }
        for (Request request : requests) {
            boolean isFirstHand = request.waited() > 0 && evidence.isCalm(request.asked, request.answered);
            require(
                    request.reason != Decision.Reason.LIMIT
                            || !isFirstHand
                            || request.gaveUp != Request.NEVER
                            || evidence.mayLackAPlace(request)
                            || (setup.maxWait() > 0 && mayHaveRoomButForTheLine(request)),
                    "A refusal for lack of room begins a ban",
                    request);
        }
    }

    private boolean mayHaveRoomButForTheLine(Request request) {
        long earliest = evidence.earliest(request);
        List<Request> before =
                served.stream().filter(each -> each.answered < earliest).toList();
        long running =
                before.stream().filter(each -> each.ended > request.answered).count();
        Rate rate = setup.rate();
        return (setup.slots() == 0 || running < setup.slots())
                && (rate == null
                        || isLeaky
                        || evidence.certainUse(rate, before, request.answered) + request.cost
                                <= rate.burst() + ROUNDING);
    }

    /** The few units that floods leave can be too few under a small limit, or for two costly requests that come together. */
    private boolean lostTheSpareUnits(Request request) {
        boolean hasCompany = served.stream()
                .anyMatch(each -> each.cost > 1
                        && each.asked <= request.answered
                        && each.answered + Evidence.ROUND_TRIP >= request.asked);
        return request.cost > 1 && (setup.rate().burst() <= SMALL_LIMIT || hasCompany);
    }

    /** The script's quiet caller asks for half of their share, beside two floods of different sizes. */
    private void sharesAreFair() {
        List<Request> quiet = requests.stream()
                .filter(each -> each.caller.equals(Script.QUIET))
                .toList();
        if (quiet.isEmpty()) {
            return;
        }
        List<Request> refused = quiet.stream().filter(each -> !each.isServed()).toList();
        for (Request request : refused) {
            require(
                    refused.size() == 1 && lostTheSpareUnits(request),
                    "Whoever asks for less than their share gets all of it",
                    request);
        }
        Request last = quiet.get(quiet.size() - 1);
        long from = (quiet.get(0).asked + last.asked) / 2;
        Map<String, Long> units = served.stream()
                .filter(each -> each.answered > from && each.answered <= last.asked)
                .collect(Collectors.groupingBy(each -> each.caller, Collectors.summingLong(each -> each.cost)));
        double share = (setup.rate().unitsIn(last.asked - from) - units.getOrDefault(Script.QUIET, 0L)) / 2;
        for (String flood : Script.FLOODS) {
            require(
                    Math.abs(units.getOrDefault(flood, 0L) - share) <= share / 10 + 2 * setup.maxCost(),
                    "Floods split the rest within 10%: " + units,
                    last);
        }
    }
}
