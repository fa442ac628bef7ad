package dev.ratelimit.internal.billing;

import dev.ratelimit.internal.rule.Warnings;
import java.time.ZoneId;

/**
 * What all of a node's ledgers share.
 *
 * @param keepMicros how long ended periods and closed grants are kept
 * @param capacity how many customers a node remembers for each ledger
 */
public record LedgerSettings(String namespace, ZoneId zone, long keepMicros, int capacity, Warnings warnings) {}
