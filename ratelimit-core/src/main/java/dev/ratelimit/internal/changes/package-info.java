/**
 * Keeps what operators change at run time: rules, callers' overrides, blocks and exemptions. Not API.
 *
 * <p>Each of those is an <em>entry</em> of one versioned set in the store, which {@code ChangeLog} reads and writes. A
 * <em>tombstone</em> is an entry that says that another was removed. Each node has a {@code Replica} of the set, from which it
 * decides. Start reading at {@code Changes}.
 */
@NullMarked
package dev.ratelimit.internal.changes;

import org.jspecify.annotations.NullMarked;
