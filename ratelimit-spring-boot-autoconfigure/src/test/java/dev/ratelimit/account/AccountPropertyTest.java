package dev.ratelimit.account;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.Attempt;
import dev.ratelimit.Decision;
import dev.ratelimit.account.Play.Leaving;
import dev.ratelimit.testing.FaultyLink;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.Ports;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.Socket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * A caller's usage equals the work that began, as amended by {@code count} and {@code settle}, and no slot stays held,
 * whenever the client hangs up. The properties {@code seed} and {@code plays} give the first seed and how many follow.
 */
@Tag("tools")
class AccountPropertyTest {
    private static final long FIRST_SEED = Long.getLong("seed", 0);
    private static final int CLIENTS = 16;
    private static final int LIMIT = 20;
    private static final int WRONG_PASSWORDS = 3;
    private static final String COUNTED = "all,failed,served,logins,inner,guesses,slots";
    private static final String RULES = """
            all: {match: /play/**, key: "header:K", limit: 20/day, algorithm: %s}
            failed: {match: /play/**, key: "header:K", limit: 20/day, count: failures}
            served: {match: /play/**, key: "bean:late", limit: 20/day, count: successes}
            logins: {match: /play/**, key: "header:K", limit: 20/day, count: failures, reset-on-success: true}
            slots: {match: /play/**, key: "header:K", limit: 3 concurrent}
            first-line: {match: /play/**, key: "header:K", limit: 1 concurrent, max-wait: 5m}
            second-line: {match: /play/**, key: "bean:late", limit: 1 concurrent, max-wait: 5m}
            late: {match: /play/late, key: "bean:late", limit: 0/day}
            inner: {key: "header:K", limit: 20/day}
            guesses: {key: "header:K", limit: 20/day, count: failures}
            shut: {key: "header:K", limit: 0/day}
            """;

    @AutoClose
    private static final RedisProcess REDIS = new RedisProcess().start();

    /** A way in which a request can count: what it leaves used under {@code failed}, {@code served} and {@code logins}. */
    private enum Booking {
        NOTHING(0, 0, WRONG_PASSWORDS),
        SUCCESS(0, 1, 0),
        FAILURE(1, 0, WRONG_PASSWORDS + 1),
        /** Cancelled before it had given anything, and so charged under every {@code count}. */
        CUT_SHORT(1, 1, WRONG_PASSWORDS + 1),
        /** As that, before it had come through the rules that run after Spring Security. */
        CUT_SHORT_HALF_WAY_IN(1, 0, WRONG_PASSWORDS + 1);

        final long failed;
        final long served;
        final long logins;

        Booking(long failed, long served, long logins) {
            this.failed = failed;
            this.served = served;
            this.logins = logins;
        }
    }

    static Stream<Arguments> settings() {
        return Stream.of(
                Arguments.of(Server.TOMCAT, "memory", "sliding-log", 0),
                Arguments.of(Server.TOMCAT, "redis", "token-bucket", 1),
                Arguments.of(Server.TOMCAT, "outage", "fixed-window", 2),
                Arguments.of(Server.JETTY, "memory", "token-bucket", 3),
                Arguments.of(Server.JETTY, "redis", "fixed-window", 4),
                Arguments.of(Server.NETTY, "memory", "fixed-window", 5),
                Arguments.of(Server.NETTY, "redis", "sliding-log", 6));
    }

    @ParameterizedTest(name = "{0}, {1}, {2}")
    @MethodSource("settings")
    void holdsOverRandomRequests(Server server, String store, String algorithm, int nth) throws IOException {
        int plays = Integer.getInteger("plays", 110);
        check(server, store, algorithm, FIRST_SEED + (long) nth * plays, plays);
    }

    @ParameterizedTest(name = "{0}, {1}, {2}")
    @MethodSource("settings")
    void holdsOverManyRandomRequests(Server server, String store, String algorithm) throws IOException {
        check(server, store, algorithm, FIRST_SEED, Integer.getInteger("plays", 1500));
    }

    private static void check(Server server, String store, String algorithm, long firstSeed, int count)
            throws IOException {
        NodeBuilder builder = Node.withRules(RULES.formatted(algorithm))
                .clock(new TestClock())
                .set("spring.task.execution.pool.core-size=200")
                .on(server)
                .with(server == Server.NETTY ? WebFluxPlays.class : MvcPlays.class);
        try (FaultyLink link = new FaultyLink(REDIS.port())) {
            switch (store) {
                case "memory" -> builder.set("ratelimit.store=memory");
                case "redis" -> builder.redis(link.url());
                default -> builder.redis("redis://127.0.0.1:" + Ports.free()).set("ratelimit.instances=1");
            }
            try (Node node = builder.bareWeb()) {
                link.delayReplies(Duration.ofMillis(5));
                List<Play> plays = Parallel.map(CLIENTS, count, i -> perform(node, server, new Play(firstSeed + i)));
                link.delayReplies(Duration.ZERO);

                awaitLaws(node, server, plays);
                // Again, in case something was still to land.
                awaitLaws(node, server, plays);
                assertThat(node.count("ratelimit.decisions", "rule", "all", "outcome", "refused"))
                        .as("some plays ran out")
                        .isPositive();
            }
        }
    }

    /** So that, whatever the seeds, some run out. */
    private static long spentBefore(Play play) {
        return play.seed % 4 == 0 ? LIMIT - 1 - (play.path.equals("shut") ? 2 : 0) : 0;
    }

    private static Attempt attempt(Node node, String rule, Play play) {
        return node.limiter().attempt(rule).caller(rule.equals("second-line") ? "bean:late" : "header:K", play.caller);
    }

    private static Play perform(Node node, Server server, Play play) {
        node.bean(Plays.class).add(play);
        attempt(node, "logins", play).cost(WRONG_PASSWORDS).acquire();
        attempt(node, "all", play).cost(spentBefore(play)).acquire();
        Decision ahead = switch (play.leaving) {
            case IN_FIRST_LINE -> attempt(node, "first-line", play).acquire();
            case IN_SECOND_LINE -> attempt(node, "second-line", play).acquire();
            default -> null;
        };
        try (ahead) {
            try (Socket client = node.open("/play/" + play.path, "K: " + play.caller)) {
                client.setSoLinger(play.resets, 0);
                client.setSoTimeout(30_000);
                if (play.leaving == Leaving.AFTER_STATUS) {
                    assertThat(Http.statusOn(client))
                            .as("%s", play)
                            .isEqualTo(play.isRefusedOnItsWayIn() ? 429 : play.ending.status);
                } else {
                    join(CompletableFuture.anyOf(play.reached, play.dispatched));
                    // Spreads the hang-ups over the way into the line, and the time in it.
                    Waits.sleep(Duration.ofMillis(ahead == null ? 0 : Math.floorMod(play.seed, 20)));
                }
            } catch (IOException | UncheckedIOException e) {
                throw new AssertionError(play.toString(), e);
            }
            if (isCancelledOnTheSpot(server, play)) {
                join(play.dispatched);
            }
        } finally {
            play.left.complete(true);
        }
        join(play.dispatched);
        return play;
    }

    private static void join(CompletableFuture<?> step) {
        step.copy().orTimeout(40, TimeUnit.SECONDS).join();
    }

    /** A servlet container hears of a hang-up only when it writes. */
    private static boolean isCancelledOnTheSpot(Server server, Play play) {
        return server == Server.NETTY && play.waitsUntilNoticed && play.leaving != Leaving.AFTER_STATUS;
    }

    /** A response can arrive just before its request's last amendments, and work can outlast its request. */
    private static void awaitLaws(Node node, Server server, List<Play> plays) {
        List<Play> open = new ArrayList<>(plays);
        await().pollInSameThread()
                .pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(20))
                .atMost(Duration.ofSeconds(20).plusMillis(20L * plays.size()))
                .untilAsserted(() -> {
                    List<Breach> breaches =
                            Parallel.map(CLIENTS, open.size(), i -> breach(node, server, open.get(i))).stream()
                                    .filter(Objects::nonNull)
                                    .toList();
                    open.retainAll(breaches.stream().map(Breach::play).toList());
                    assertThat(breaches)
                            .as("what is left under %s, of %d plays", COUNTED, plays.size())
                            .isEmpty();
                });
    }

    private record Breach(Play play, String what) {
        @Override
        public String toString() {
            return "\n" + play + ": " + what;
        }
    }

    private static @Nullable Breach breach(Node node, Server server, Play play) {
        if (!play.isOver()) {
            return new Breach(play, "it is still running");
        }
        if (!play.surprises.isEmpty()) {
            return new Breach(play, "it threw " + play.surprises);
        }
        String left = node.get("/left?rules=" + COUNTED, "K", play.caller).body();
        List<Booking> bookings = lawfulBookings(server, play);
        List<String> lawful =
                bookings.stream().map(booking -> leftAfter(play, booking)).toList();
        if (!lawful.contains(left)) {
            return new Breach(play, left + " is none of " + bookings + " " + lawful);
        }
        return Stream.of("first-line", "second-line")
                .filter(line -> !attempt(node, line, play).peek().isAllowed())
                .map(line -> new Breach(play, "it holds the slot of " + line))
                .findFirst()
                .orElse(null);
    }

    /** More than one only where a hang-up races with work that can be cancelled. None if the handler ran wrongly. */
    private static List<Booking> lawfulBookings(Server server, Play play) {
        boolean stayed = play.leaving == Leaving.AFTER_STATUS;
        boolean mayBeCancelled = server == Server.NETTY && !stayed;
        if (play.callsOf("handler") == 0) {
            if (mayBeCancelled) {
                return lawfulOnTheWayIn(server, play);
            }
            return play.isRefusedOnItsWayIn() ? List.of(Booking.NOTHING) : List.of();
        }
        if (play.isRefusedOnItsWayIn() || play.callsOf("handler") > 1) {
            return List.of();
        }
        List<Booking> lawful = new ArrayList<>();
        if (play.ending.status >= 400) {
            lawful.add(Booking.FAILURE);
        } else if (play.hasSucceeded()) {
            lawful.add(Booking.SUCCESS);
        }
        if (mayBeCancelled || (!stayed && play.ending.isAsynchronous())) {
            lawful.add(Booking.CUT_SHORT);
        }
        return lawful;
    }

    /** A request that is cancelled before its handler pays nothing, or stays charged by the rules that let it in. */
    private static List<Booking> lawfulOnTheWayIn(Server server, Play play) {
        boolean cameNoFurther = isCancelledOnTheSpot(server, play);
        if (cameNoFurther && (play.leaving == Leaving.BEFORE_LIMITER || play.leaving == Leaving.IN_FIRST_LINE)) {
            return List.of(Booking.NOTHING);
        }
        if (play.path.equals("late") || (cameNoFurther && play.leaving == Leaving.IN_SECOND_LINE)) {
            return List.of(Booking.NOTHING, Booking.CUT_SHORT_HALF_WAY_IN);
        }
        return play.leaving == Leaving.BEFORE_HANDLER || play.leaving == Leaving.IN_HANDLER
                ? List.of(Booking.NOTHING, Booking.CUT_SHORT)
                : List.of(Booking.NOTHING, Booking.CUT_SHORT_HALF_WAY_IN, Booking.CUT_SHORT);
    }

    private static String leftAfter(Play play, Booking booking) {
        long repeats = Math.max(0, play.callsOf("first") - 1) + Math.max(0, play.callsOf("second") - 1);
        long wayIn = booking != Booking.NOTHING && play.callsOf("priced") == 0 ? 1 : 0;
        return Stream.concat(
                        Stream.of(
                                        spentBefore(play)
                                                + wayIn
                                                + repeats
                                                + play.statedUnits.get()
                                                + play.codeUnits.get(),
                                        booking.failed,
                                        booking.served,
                                        booking.logins,
                                        Math.min(1, play.callsOf("first") + play.callsOf("second")) + repeats,
                                        play.failures.get())
                                .map(used -> Math.max(0, LIMIT - used)),
                        // The one that asks takes the third slot.
                        Stream.of(2L))
                .toList()
                .toString();
    }
}
