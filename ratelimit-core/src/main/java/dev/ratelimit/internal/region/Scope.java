package dev.ratelimit.internal.region;

/** Whether a rule's limit applies in each region, or to all regions together. */
public enum Scope {
    REGION,
    GLOBAL
}
