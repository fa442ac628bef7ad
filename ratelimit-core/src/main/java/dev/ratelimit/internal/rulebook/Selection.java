package dev.ratelimit.internal.rulebook;

import dev.ratelimit.internal.store.Budget;

/**
 * The limits that were picked for a caller, and how sure that choice is.
 *
 * @param isOwn whether an operator or the resolver gave them to this caller
 * @param isOwnKnown false if the resolver failed, or asked for a plan that is not known
 */
public record Selection(Budget budget, boolean isOwn, boolean isOwnKnown, PlanLookup plan) {}
