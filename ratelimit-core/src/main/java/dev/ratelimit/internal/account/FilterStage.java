package dev.ratelimit.internal.account;

/** Where rules with a {@code match} are applied. The third is for those that only the dispatch reveals. */
public enum FilterStage implements Entrance {
    BEFORE_SECURITY,
    AFTER_SECURITY,
    AT_HANDLER,
    ON_GATEWAY_ROUTE
}
