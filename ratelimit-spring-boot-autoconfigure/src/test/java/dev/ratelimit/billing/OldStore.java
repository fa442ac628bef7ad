package dev.ratelimit.billing;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ratelimit.testing.PostgresProcess;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.Sql;
import dev.ratelimit.testing.StoreKind;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A server of a test's own, seen as release 1 laid it out. */
abstract class OldStore implements AutoCloseable {
    final List<Wallet> recorded;

    record Wallet(String key, long secondsLeft, byte[] bytes) {
        /** A wallet ends with its customer's name: the length, and the bytes filled up to whole fields. */
        boolean isOf(String customer) {
            byte[] name = customer.getBytes(UTF_8);
            byte[] end = ByteBuffer.allocate(Long.BYTES + (name.length + Long.BYTES - 1) / Long.BYTES * Long.BYTES)
                    .putLong(name.length)
                    .put(name)
                    .array();
            return Arrays.equals(bytes, bytes.length - end.length, bytes.length, end, 0, end.length);
        }

        Wallet withVersion(int version) {
            byte[] changed = bytes.clone();
            changed[0] = (byte) version;
            return new Wallet(key, secondsLeft, changed);
        }
    }

    private OldStore(Stream<Wallet> recorded) {
        this.recorded = recorded.toList();
    }

    static OldStore start(StoreKind kind) {
        return kind == StoreKind.REDIS ? new Redis() : new Postgres();
    }

    abstract int port();

    /** What a node needs to reach this store at the port, which may be that of a link. */
    abstract String[] properties(int port);

    abstract void clear();

    /** Puts in those that are not there, and Redis's lists of customers. */
    abstract void load(List<Wallet> wallets);

    /** How many of the recorded wallets are there. */
    abstract long walletsLeft();

    /** Empty if it is gone. */
    abstract byte[] read(Wallet wallet);

    abstract boolean hasHeartbeat();

    @Override
    public abstract void close();

    private static final class Redis extends OldStore {
        // One script, since the client opens a connection for each command.
        private static final String LOAD =
                "for i = 1, #ARGV, 3 do redis.call('SET', ARGV[i], ARGV[i + 1], 'EX', ARGV[i + 2], 'NX') end return 1";

        private final RedisProcess server = new RedisProcess("appendonly yes", "appendfsync no").start();

        Redis() {
            super(rows("wallet").map(row -> new Wallet(row[1], Long.parseLong(row[2]), Recording.wallet(row[3]))));
        }

        private static Stream<String[]> rows(String kind) {
            return Recording.rows("redis.txt").filter(row -> row[0].equals(kind));
        }

        @Override
        int port() {
            return server.port();
        }

        @Override
        String[] properties(int port) {
            return new String[] {"ratelimit.store=redis", "ratelimit.redis.url=redis://127.0.0.1:" + port};
        }

        @Override
        void clear() {
            server.cli().run("FLUSHALL");
        }

        @Override
        void load(List<Wallet> wallets) {
            List<Object> arguments = new ArrayList<>(List.of(LOAD, 0));
            for (Wallet wallet : wallets) {
                arguments.addAll(List.of(wallet.key(), new String(wallet.bytes(), ISO_8859_1), wallet.secondsLeft()));
            }
            server.cli().run("EVAL", arguments.toArray());
            rows("set").forEach(row -> {
                server.cli().run("ZADD", (Object[]) (row[1] + " NX " + row[3]).split(" "));
                server.cli().run("EXPIRE", row[1], row[2]);
            });
        }

        @Override
        long walletsLeft() {
            return Long.parseLong(server.cli()
                    .run("EXISTS", recorded.stream().map(Wallet::key).toArray()));
        }

        @Override
        byte[] read(Wallet wallet) {
            return server.cli().run("GETRANGE", wallet.key(), 0, -1).getBytes(ISO_8859_1);
        }

        @Override
        boolean hasHeartbeat() {
            return !server.cli().keys("rl1:{*}nodes").isEmpty();
        }

        @Override
        public void close() {
            server.close();
        }
    }

    private static final class Postgres extends OldStore {
        private final PostgresProcess server = new PostgresProcess("fsync = off").start();
        private final Sql sql = server.sql();

        Postgres() {
            super(Recording.rows("postgres.txt")
                    .map(row -> new Wallet(row[0], Long.parseLong(row[1]), Recording.wallet(row[2]))));
            clear();
        }

        @Override
        int port() {
            return server.port();
        }

        @Override
        String[] properties(int port) {
            return new String[] {
                "ratelimit.store=postgres",
                "ratelimit.postgres.url=" + Sql.at(port).url()
            };
        }

        @Override
        void clear() {
            sql.run("DROP SCHEMA public CASCADE; CREATE SCHEMA public;\n" + Recording.text("schema.sql"));
        }

        @Override
        void load(List<Wallet> wallets) {
            sql.run(wallets.stream()
                    .map(wallet -> "('%s', decode('%s', 'hex'), extract(epoch FROM now())::bigint + %s)"
                            .formatted(wallet.key(), HexFormat.of().formatHex(wallet.bytes()), wallet.secondsLeft()))
                    .collect(Collectors.joining(
                            ", ", "INSERT INTO ratelimit_buckets VALUES ", " ON CONFLICT DO NOTHING")));
        }

        @Override
        long walletsLeft() {
            return sql.number(recorded.stream()
                    .map(Wallet::key)
                    .collect(
                            Collectors.joining("', '", "SELECT count(*) FROM ratelimit_buckets WHERE id IN ('", "')")));
        }

        @Override
        byte[] read(Wallet wallet) {
            List<String> rows =
                    sql.run("SELECT encode(state, 'hex') FROM ratelimit_buckets WHERE id = '" + wallet.key() + "'");
            return HexFormat.of().parseHex(String.join("", rows));
        }

        @Override
        boolean hasHeartbeat() {
            return sql.number("SELECT count(*) FROM ratelimit_nodes") > 0;
        }

        @Override
        public void close() {
            server.close();
        }
    }
}
