package dev.ratelimit.account;

import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;

/** One request: what its seed tells the client and the application to do, and what then really happened. */
final class Play {
    private static final List<String> PATHS =
            List.of("plain", "plain", "plain", "annotated", "annotated", "annotated", "late", "shut", "intercepted");

    enum Ending {
        OK(200),
        BAD_REQUEST(400),
        EXCEPTION(409),
        REFUSAL(429),
        OWN_429(429),
        CALLABLE(200),
        DEFERRED(200),
        TIMEOUT(503),
        ENDLESS(200),
        LARGE(200);

        final int status;

        Ending(int status) {
            this.status = status;
        }

        boolean isAsynchronous() {
            return this == CALLABLE || this == DEFERRED || this == TIMEOUT || this == ENDLESS;
        }
    }

    /** When the client hangs up. */
    enum Leaving {
        BEFORE_LIMITER,
        /** As the request goes on to the limiter, which on Redis takes a while to decide. */
        BEFORE_VERDICT,
        IN_FIRST_LINE,
        /** While it waits for a rule that runs after Spring Security, when the earlier rules have charged it. */
        IN_SECOND_LINE,
        BEFORE_HANDLER,
        IN_HANDLER,
        /** Once the status has come, so an endless or a large answer is still being written. */
        AFTER_STATUS
    }

    final long seed;
    final String caller;
    final Random random;
    final String path;
    final Ending ending;
    final Leaving leaving;
    /** Whether the request is held until the server knows of the hang-up. If not, the two race. */
    final boolean waitsUntilNoticed;
    /** Whether the connection is reset rather than closed. */
    final boolean resets;

    final Map<String, Integer> calls = new ConcurrentHashMap<>();
    final AtomicLong statedUnits = new AtomicLong();
    final AtomicLong codeUnits = new AtomicLong();
    final AtomicLong failures = new AtomicLong();
    final Queue<Throwable> surprises = new ConcurrentLinkedQueue<>();
    /** The request has come to where its client leaves. */
    final CompletableFuture<Boolean> reached = new CompletableFuture<>();

    final CompletableFuture<Boolean> left = new CompletableFuture<>();
    /** The request has come back out of the filters, or has been cancelled. */
    final CompletableFuture<Boolean> dispatched = new CompletableFuture<>();

    private final AtomicInteger running = new AtomicInteger();
    private volatile boolean succeeded;

    Play(long seed) {
        this.seed = seed;
        caller = "caller" + seed;
        random = new Random(new SplittableRandom(seed).nextLong());
        ending = Ending.values()[random.nextInt(Ending.values().length)];
        path = PATHS.get(random.nextInt(PATHS.size()));
        Leaving early = Leaving.values()[random.nextInt(Leaving.values().length)];
        leaving = random.nextInt(3) == 0 ? Leaving.AFTER_STATUS : early;
        waitsUntilNoticed = random.nextBoolean();
        resets = random.nextBoolean();
    }

    boolean isRefusedOnItsWayIn() {
        return !path.equals("plain") && !path.equals("annotated");
    }

    /** The request passes this point. If its client leaves here, it goes on once that has happened. */
    CompletableFuture<Boolean> passing(Leaving point) {
        if (point != leaving) {
            return CompletableFuture.completedFuture(true);
        }
        reached.complete(true);
        return left.copy();
    }

    /** The request is about to enter the limiter's filters. */
    CompletableFuture<Boolean> arriving() {
        if (leaving == Leaving.BEFORE_VERDICT || leaving == Leaving.IN_FIRST_LINE) {
            reached.complete(true);
        }
        return passing(Leaving.BEFORE_LIMITER);
    }

    /** The rules that run after Spring Security ask who is calling. */
    String namedLate() {
        if (leaving == Leaving.IN_SECOND_LINE) {
            reached.complete(true);
        }
        return caller;
    }

    void began(String method) {
        calls.merge(method, 1, Integer::sum);
    }

    int callsOf(String method) {
        return calls.getOrDefault(method, 0);
    }

    /** The application gives an answer that is a success. */
    <T> T succeed(T answer) {
        succeeded = true;
        return answer;
    }

    boolean hasSucceeded() {
        return succeeded;
    }

    void track(Runnable work) {
        running.incrementAndGet();
        try {
            work.run();
        } finally {
            running.decrementAndGet();
        }
    }

    <T> CompletableFuture<T> track(CompletableFuture<T> work) {
        running.incrementAndGet();
        return work.whenComplete((result, failure) -> running.decrementAndGet());
    }

    boolean isOver() {
        return dispatched.isDone() && running.get() == 0;
    }

    @Override
    public String toString() {
        return "seed %d: %s, %s, %s %s%s, %s"
                .formatted(
                        seed,
                        path,
                        ending,
                        resets ? "reset" : "closed",
                        leaving,
                        waitsUntilNoticed ? " and held" : "",
                        calls);
    }
}
