package dev.ratelimit.billing;

import dev.ratelimit.AnchorResolver;
import dev.ratelimit.LimitResolver;
import dev.ratelimit.Statement;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.core.io.ClassPathResource;

/** The application whose wallets are in {@code release-1/}, and what that release answered. */
final class Recording {
    /** Half an hour after April's end, so that April is not final. */
    static final Instant END = Instant.parse("2030-05-01T00:30:00Z");

    static final List<Figures> STATEMENTS =
            rows("statements.txt").map(Figures::parse).toList();
    /** One for each customer, also for those with no use. */
    static final List<Figures> RUNNING = rows("running.txt").map(Figures::parse).toList();

    static final List<Grant> GRANTS = rows("grants.txt").map(Grant::parse).toList();
    static final Map<String, String> PLANS = terms(1, Function.identity());

    private static final Map<String, Instant> ANCHORS = terms(2, Instant::parse);
    private static final Map<String, String> CONTRACTS = terms(3, Function.identity());
    private static final String NONE = "-";
    private static final String RULE = """
            tokens:
              billed: true
              key: 'header:Org'
              algorithm: fixed-window
              limit: 100/month overage 50
              plans: {pro: 1000/month overage 50%, daily: 10/day}
            """;

    private Recording() {}

    /** A statement that can be compared, and that shows its customer when it differs. */
    record Figures(
            String customer,
            String id,
            Instant start,
            Instant end,
            long allowance,
            long used,
            long creditUsed,
            long overage,
            long creditLeft,
            boolean isFinal) {

        static Figures of(Statement statement) {
            return new Figures(
                    statement.getCustomer(),
                    statement.getId(),
                    statement.getStart(),
                    statement.getEnd(),
                    statement.getAllowance(),
                    statement.getUsed(),
                    statement.getCreditUsed(),
                    statement.getOverage(),
                    statement.getCreditLeft(),
                    statement.isFinal());
        }

        private static Figures parse(String[] row) {
            return new Figures(
                    row[0],
                    row[1],
                    Instant.parse(row[2]),
                    Instant.parse(row[3]),
                    Long.parseLong(row[4]),
                    Long.parseLong(row[5]),
                    Long.parseLong(row[6]),
                    Long.parseLong(row[7]),
                    Long.parseLong(row[8]),
                    Boolean.parseBoolean(row[9]));
        }

        long allowanceLeft() {
            return allowance - (used - creditUsed - overage);
        }

        /** After a call that is paid from the allowance, then from credit, and then as overage. */
        Figures after(long cost) {
            long beyond = Math.max(0, cost - allowanceLeft());
            long drawn = Math.min(beyond, creditLeft);
            return new Figures(
                    customer,
                    id,
                    start,
                    end,
                    allowance,
                    used + cost,
                    creditUsed + drawn,
                    overage + beyond - drawn,
                    creditLeft - drawn,
                    isFinal);
        }
    }

    record Grant(
            String customer,
            String id,
            long units,
            @Nullable Instant expiresAt,
            long left) {
        private static Grant parse(String[] row) {
            return new Grant(
                    row[0],
                    row[1],
                    Long.parseLong(row[2]),
                    row[3].equals(NONE) ? null : Instant.parse(row[3]),
                    Long.parseLong(row[4]));
        }

        long leftAt(Instant time) {
            return expiresAt == null || expiresAt.isAfter(time) ? left : 0;
        }
    }

    /** It has no store and no clock yet. */
    static NodeBuilder application() {
        return Node.withRules(RULE)
                .set("ratelimit.namespace=shop", "ratelimit.plan=claim:plan")
                .bean("anchors", AnchorResolver.class, request -> ANCHORS.get(request.getKey()))
                .bean("contracts", LimitResolver.class, request -> CONTRACTS.get(request.getKey()));
    }

    static String text(String file) {
        try {
            return new ClassPathResource("release-1/" + file).getContentAsString(StandardCharsets.UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    static Stream<String[]> rows(String file) {
        return text(file).lines().filter(line -> !line.startsWith("#")).map(line -> line.split("\\|"));
    }

    /** The files leave out each field's leading zeros, which are most of a wallet. */
    static byte[] wallet(String spelled) {
        String[] fields = spelled.split(" ");
        ByteBuffer bytes = ByteBuffer.allocate(1 + (fields.length - 1) * Long.BYTES);
        bytes.put(Byte.parseByte(fields[0]));
        Stream.of(fields).skip(1).forEach(field -> bytes.putLong(Long.parseUnsignedLong(field, 16)));
        return bytes.array();
    }

    private static <T> Map<String, T> terms(int column, Function<String, T> parser) {
        Map<String, T> byCustomer = new HashMap<>();
        rows("terms.txt")
                .filter(row -> !row[column].equals(NONE))
                .forEach(row -> byCustomer.put(row[0], parser.apply(row[column])));
        return Map.copyOf(byCustomer);
    }
}
