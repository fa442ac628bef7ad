package dev.ratelimit.internal.aspect;

import dev.ratelimit.internal.account.CodeDecision;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.store.Claim;
import java.util.ArrayList;
import java.util.List;

/**
 * The parts that a listener has paid so far for a batch that costs more than its limit holds. They are kept when the
 * batch goes back to the broker, or a large batch would start from nothing after each poll.
 */
public final class Prepayment {
    /** Paid ahead for the annotation at this position. */
    private record Part(LimitedMethod method, int position, Claim claim, CodeDecision decision) {}

    // Never more than the parts of one call for each method.
    private final List<Part> parts = new ArrayList<>();

    void add(LimitedMethod method, int position, Claim claim, CodeDecision decision) {
        parts.add(new Part(method, position, claim, decision));
    }

    /** A batch that comes again may be smaller or another caller's, so parts that don't fit it are refunded. */
    long unpaid(LimitedMethod method, int position, Claim owed) {
        long unpaid = owed.cost();
        for (Part part : of(method)) {
            Claim paid = part.claim();
            if (part.position() != position) {
                continue;
            }
            if (paid.cost() <= unpaid
                    && paid.caller().equals(owed.caller())
                    && paid.budget()
                            .limits()
                            .equals(owed.budget().withoutSlots().limits())) {
                unpaid -= paid.cost();
            } else {
                parts.remove(part);
                part.decision().settle(0);
            }
        }
        return unpaid;
    }

    void handTo(LimitedMethod method, Entry entry) {
        for (Part part : of(method)) {
            entry.adopt(part.position(), part.decision().verdicts().get(0));
            parts.remove(part);
        }
    }

    private List<Part> of(LimitedMethod method) {
        return parts.isEmpty()
                ? List.of()
                : parts.stream().filter(part -> part.method().equals(method)).toList();
    }

    void refund() {
        parts.forEach(part -> part.decision().settle(0));
        parts.clear();
    }
}
