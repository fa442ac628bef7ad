package dev.ratelimit.internal.account;

import dev.ratelimit.internal.store.Verdict;
import java.util.List;

/** Where an account's decisions are noted for tracing. It is called on any thread, and must not block. */
@FunctionalInterface
public interface Trace {
    void note(List<Verdict> verdicts);
}
