package dev.ratelimit.internal.store;

/** Hears of failures that an operator may have to put right. */
public interface Faults {
    /** Returns true if the failure is of such a kind, and so has been logged. */
    boolean report(String subject, Throwable failure, String consequence);

    void resolved(String subject);
}
