package dev.ratelimit.bench;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.IntFunction;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;

/**
 * One way to decide.
 *
 * @param decide is given a key's number, and returns whether the answer was the expected one
 * @param decideAsync the same on its asynchronous API
 */
record Contender(
        String name, IntPredicate decide, IntFunction<CompletionStage<Boolean>> decideAsync, AutoCloseable resources) {

    Contender(String name, IntPredicate decide, AutoCloseable resources) {
        this(
                name,
                decide,
                key -> CompletableFuture.failedFuture(new UnsupportedOperationException(name + " only blocks")),
                resources);
    }

    /** A 40-character API key. */
    static String apiKey(int number) {
        String digits = Integer.toString(number);
        return "key_0123456789abcdef0123456789abcdef0000".substring(0, 40 - digits.length() - 1) + "_" + digits;
    }

    static final List<String> API_KEYS =
            IntStream.range(0, 10_000).mapToObj(Contender::apiKey).toList();
}
