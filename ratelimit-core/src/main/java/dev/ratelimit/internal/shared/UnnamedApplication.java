package dev.ratelimit.internal.shared;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rule.Warnings;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/**
 * All applications that have no name get one namespace, and would share their counts by accident. So each of their
 * nodes ends its id with its main class, which stays the same from one version to the next. An id without one proves
 * nothing.
 *
 * @param liveNodes gives the ids in the namespace's heartbeat, and throws if the store is unavailable
 */
public record UnnamedApplication(String mainClass, Supplier<List<String>> liveNodes) {
    private static final char MARK = '@';
    private static final Duration PAUSE = Duration.ofMillis(250);
    private static final String FIX = "Give this one a spring.application.name or a ratelimit.namespace of its own."
            + " If the two are meant to share, set ratelimit.namespace=application.";

    public UnnamedApplication {
        // Redis answers with ids between spaces.
        mainClass = mainClass.replaceAll("\\s", "_");
    }

    String nodeSuffix() {
        return MARK + mainClass;
    }

    /**
     * Stops the first node that would join another application. One that has just ended is listed until its beat runs
     * out.
     */
    void checkBeforeJoining(Duration beatLife) {
        long endNanos = System.nanoTime() + beatLife.plus(PAUSE).toNanos();
        Set<String> running = running();
        while (!running.isEmpty() && !running.contains(mainClass)) {
            if (System.nanoTime() - endNanos > 0) {
                throw new InvalidSettingException(problem(running), FIX);
            }
            LockSupport.parkNanos(PAUSE.toNanos());
            running = running();
        }
    }

    /** For two that started together or during an outage. Both are serving by now, so neither is stopped. */
    void warnOfOthers(Warnings warnings) {
        Set<String> others = running();
        others.remove(mainClass);
        if (!others.isEmpty()) {
            warnings.raise("shared namespace", () -> problem(others) + " " + FIX);
        }
    }

    private Set<String> running() {
        return liveNodes.get().stream()
                .filter(id -> id.indexOf(MARK) >= 0)
                .map(id -> id.substring(id.indexOf(MARK) + 1))
                .collect(Collectors.toCollection(TreeSet::new));
    }

    private static String problem(Set<String> others) {
        return "ratelimit.namespace: This application has no name, and neither has "
                + Text.quote(others.iterator().next())
                + ", which uses the same store. They would share counts, bans and overrides.";
    }
}
