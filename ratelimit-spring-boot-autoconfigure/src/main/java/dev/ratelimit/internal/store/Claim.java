package dev.ratelimit.internal.store;

/**
 * A request for units of one budget.
 *
 * @param caller a digest
 */
public record Claim(Budget budget, String caller, long cost) {

    public boolean isEnforced() {
        return !budget.isShadow();
    }
}
