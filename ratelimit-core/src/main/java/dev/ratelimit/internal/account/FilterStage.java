package dev.ratelimit.internal.account;

/**
 * The points in a request at which rules with a {@code match} are applied. {@code AT_HANDLER} is for rules that are
 * found to match only when the request is dispatched.
 */
public enum FilterStage implements Entrance {
    BEFORE_SECURITY,
    AFTER_SECURITY,
    AT_HANDLER,
    ON_GATEWAY_ROUTE
}
