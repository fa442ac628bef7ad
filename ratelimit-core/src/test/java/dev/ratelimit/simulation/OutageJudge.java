package dev.ratelimit.simulation;

import static dev.ratelimit.internal.billing.World.MILLI;
import static dev.ratelimit.simulation.Judge.require;

import dev.ratelimit.Decision;
import dev.ratelimit.internal.billing.World;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.FailurePolicy;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Holds the requests of one budget to what the manual promises when the store fails. Each law is a method. */
final class OutageJudge {
    // From one timeout until a probe has met the second.
    private static final long DEGRADING = 500 * MILLI;

    private final Evidence evidence;
    private final Setup setup;
    private final List<Request> requests;
    private final boolean isLeaky;

    OutageJudge(Evidence evidence) {
        this.evidence = evidence;
        this.setup = evidence.setup();
        this.requests = evidence.requests();
        this.isLeaky = setup.uses(Algorithm.LEAKY_BUCKET);
    }

    void check() {
        for (Request request : requests) {
            require(
                    request.reason != Decision.Reason.UNAVAILABLE
                            || (request.isApproximate && setup.onFailure() == FailurePolicy.CLOSED),
                    "Only on-failure: closed answers 503",
                    request);
            waitsForNoStoreOnceDegraded(request);
            if (request.isApproximate) {
                comesOfAFault(request);
                followsThePolicy(request);
            }
        }
    }

    private Stream<Fault> faultsOf(Request request) {
        return evidence.history().faults().stream().filter(fault -> fault.node() == request.node);
    }

    private Stream<Request> onTheNodeOf(Request request) {
        return requests.stream().filter(each -> each.node == request.node);
    }

    private void comesOfAFault(Request request) {
        // A line asks again after a second at the latest, and until then goes by its last answer.
        long recovery = Evidence.RECOVERY + (setup.maxWait() > 0 ? World.SECOND : 0);
        require(
                faultsOf(request).anyMatch(fault -> request.isPendingIn(fault.from(), fault.to() + recovery)),
                "Limits are exact again soon after a fault",
                request);
    }

    private void waitsForNoStoreOnceDegraded(Request request) {
        if (setup.maxWait() == 0 && request.waited() > 0) {
            boolean knows = faultsOf(request)
                    .filter(fault -> !fault.isKill() && !fault.state().answers() && fault.to() > request.asked)
                    .anyMatch(fault -> onTheNodeOf(request)
                            .anyMatch(each -> each.isApproximate
                                    && each.asked > fault.from()
                                    && each.answered + DEGRADING < request.asked));
            require(!knows, "No request waits on a degraded node", request);
        }
    }

    private void followsThePolicy(Request request) {
        if (request.isServed()) {
            require(setup.onFailure() != FailurePolicy.CLOSED, "on-failure: closed serves nothing", request);
            overridesNoKnownRefusal(request);
        }
        if (setup.onFailure() == FailurePolicy.OPEN) {
            require(request.isServed(), "on-failure: open refuses nothing", request);
        } else if (setup.onFailure() == FailurePolicy.LOCAL && request.isServed()) {
            staysWithinTheNodesPart(request);
        } else if (setup.onFailure() == FailurePolicy.LOCAL) {
            isRefusedOnlyWhenThePartIsSpent(request);
        }
    }

    private void overridesNoKnownRefusal(Request request) {
        Request last = onTheNodeOf(request)
                .filter(each ->
                        each.caller.equals(request.caller) && !each.isApproximate && each.answered <= request.answered)
                .reduce((one, other) -> other.answered >= one.answered ? other : one)
                .orElse(request);
        boolean isOfTheRate = setup.slots() == 0
                && setup.maxWait() == 0
                && onTheNodeOf(request).allMatch(each -> each.refund == 0);
        // A lack of slots is said to last a second, whether or not it does.
        boolean holds =
                (last.reason == Decision.Reason.BANNED && (setup.slots() == 0 || last.retryAfter > World.SECOND))
                        || (last.reason == Decision.Reason.LIMIT && isOfTheRate);
        require(
                !holds
                        || last.answered >= request.asked
                        || request.cost < last.cost
                        || request.answered >= last.asked + last.retryAfter,
                "Bans and refusals that a node knows of still hold",
                request);
    }

    private List<Request> servedAloneWith(Request request) {
        return onTheNodeOf(request)
                .filter(each -> each.isApproximate && each.isServed())
                .toList();
    }

    private void staysWithinTheNodesPart(Request request) {
        if (setup.rate() != null) {
            Rate part = setup.rate().partOf(setup.nodes());
            double used = evidence.certainUse(part, servedAloneWith(request), request.answered);
            require(
                    evidence.isWithin(part, used, request),
                    "A node serves at most its part of a rate, in all outages together",
                    request);
        }
        if (setup.slots() > 0) {
            long admitted = isLeaky ? request.asked : request.answered;
            long running = onTheNodeOf(request)
                    .filter(each -> each.isServed() && each.answered < admitted && each.ended > request.answered)
                    .count();
            require(
                    running < Math.max(1, setup.slots() / setup.nodes()),
                    "A node runs at most its part of the slots",
                    request);
        }
    }

    /** For a plain rate in the first outage, where the node starts from what it last saw. */
    private void isRefusedOnlyWhenThePartIsSpent(Request request) {
        Fault first = evidence.history().faults().get(0);
        boolean isPlain =
                setup.slots() + setup.maxWait() + setup.ban() + setup.lease() == 0 && !setup.isFair() && !isLeaky;
        if (!isPlain || first.isKill() || first.state().answers() || request.answered > first.to()) {
            return;
        }
        List<Rate.Use> uses = new ArrayList<>();
        servedAloneWith(request).stream()
                .filter(each -> each.answered <= request.answered)
                .forEach(each -> uses.add(new Rate.Use(each.answered, each.cost)));
        onTheNodeOf(request)
                .filter(each -> !each.isApproximate && each.answered <= request.answered)
                .mapToLong(each -> each.refund > 0 && each.ended <= request.answered
                        ? each.ended + Evidence.ROUND_TRIP
                        : each.answered)
                .max()
                .ifPresent(seen -> {
                    // The last that it saw may have been a remembered refusal, or a refund that was lost.
                    double used = evidence.possibleUse(
                            request, Math.min(seen, first.from()) - Evidence.MEMORY - Evidence.ROUND_TRIP, seen);
                    uses.add(new Rate.Use(Math.min(seen, request.answered), (long) (used / setup.nodes()) + 2));
                });
        Rate part = setup.rate().partOf(setup.nodes());
        require(
                part.usedAt(request.answered, uses) + request.cost > part.burst(),
                "A node serves its part of what was left",
                request);
    }
}
