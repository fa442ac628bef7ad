package dev.ratelimit.internal.rule;

import java.util.List;
import java.util.function.Predicate;

/** The client addresses that a rule skips, and the ranges as they were written. */
public record Exemption(List<String> ranges, Predicate<String> addresses) {}
