package dev.ratelimit.internal.postgres;

import static java.util.Objects.requireNonNullElse;

import io.r2dbc.spi.ConnectionFactory;
import io.r2dbc.spi.ConnectionFactoryOptions;
import io.r2dbc.spi.Option;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.reactivestreams.Publisher;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.r2dbc.OptionsCapableConnectionFactory;
import reactor.core.publisher.Mono;

/** Spells the options of R2DBC's driver for the JDBC driver. Loaded only if R2DBC is there. */
record R2dbcSettings(ConnectionFactoryOptions options) {
    private static final Duration LOGIN_TIMEOUT = Duration.ofSeconds(10);

    static R2dbcSettings of(Object options) {
        return new R2dbcSettings((ConnectionFactoryOptions) options);
    }

    /** What Boot has built the application's factory from, after all customizers. */
    static Optional<R2dbcSettings> ofFactory(BeanFactory beans) {
        return Optional.ofNullable(
                        beans.getBeanProvider(ConnectionFactory.class).getIfUnique())
                .map(factory -> OptionsCapableConnectionFactory.unwrapFrom(factory))
                .map(factory -> new R2dbcSettings(factory.getOptions()));
    }

    /** For an application that builds its factory from Boot's properties by itself. */
    static Optional<R2dbcSettings> ofProperties(Binder binder) {
        String url = binder.bind("spring.r2dbc.url", String.class)
                .orElseGet(() -> "")
                .strip();
        if (url.isEmpty()) {
            return Optional.empty();
        }
        ConnectionFactoryOptions.Builder options = ConnectionFactoryOptions.builder();
        Map.of("username", "user", "password", "password", "name", "database")
                .forEach((property, option) -> binder.bind("spring.r2dbc." + property, String.class)
                        .ifBound(value -> options.option(Option.valueOf(option), value)));
        try {
            options.from(ConnectionFactoryOptions.parse(url));
        } catch (IllegalArgumentException e) {
            throw Address.notPostgres(url);
        }
        binder.bind("spring.r2dbc.properties", Bindable.mapOf(String.class, String.class))
                .ifBound(all -> all.forEach((name, value) -> options.option(Option.valueOf(name), value)));
        return Optional.of(new R2dbcSettings(options.build()));
    }

    boolean isPostgres() {
        return driver().matches("postgres(ql)?(:.*)?");
    }

    private String driver() {
        return String.valueOf("pool".equals(text("driver")) ? text("protocol") : text("driver"));
    }

    Address address() {
        String host = text("host");
        if (!isPostgres() || host == null) {
            throw Address.notPostgres("r2dbc:" + driver());
        }
        String port = text("port");
        String database = URLEncoder.encode(requireNonNullElse(text("database"), ""), StandardCharsets.UTF_8);
        String url = Address.JDBC + "//" + host + (port == null ? "" : ":" + port) + "/" + database;
        String mode = requireNonNullElse(
                text("sslMode", "sslmode"), Boolean.parseBoolean(text("ssl")) ? "verify-full" : "prefer");
        return Address.ofJdbc(url, Map.of(), text("user"), text("password"))
                .with("currentSchema", text("currentSchema", "schema"))
                .with("options", serverOptions())
                .with("sslmode", mode.toLowerCase(Locale.ROOT).replace('_', '-'))
                .with("sslNegotiation", lowerCase(text("sslNegotiation", "sslnegotiation")))
                .with("sslfactory", R2dbcSocketFactory.class.getName())
                .with("sslrootcert", text("sslRootCert", "sslrootcert"))
                .with("sslcert", text("sslCert", "sslcert"))
                .with("sslkey", text("sslKey", "sslkey"))
                .with("sslpassword", text("sslPassword", "sslpassword"));
    }

    private static @Nullable String lowerCase(@Nullable String text) {
        return text == null ? null : text.toLowerCase(Locale.ROOT);
    }

    /** Settings for the session, such as {@code search_path}. They come as a map, or as {@code a=1;b=2}. */
    private @Nullable String serverOptions() {
        Object given = options.getValue(Option.valueOf("options"));
        if (given == null) {
            return null;
        }
        Stream<String> pairs = given instanceof Map<?, ?> map
                ? map.entrySet().stream().map(entry -> entry.getKey() + "=" + entry.getValue())
                : Stream.of(given.toString().split(";"));
        return pairs.map(pair -> "-c " + pair.replaceAll("[\\\\\\s]", "\\\\$0")).collect(Collectors.joining(" "));
    }

    /** The value under the first of these names that has one. */
    private @Nullable String text(String... names) {
        return Stream.of(names)
                .map(name -> options.getValue(Option.valueOf(name)))
                .filter(Objects::nonNull)
                .findFirst()
                .map(R2dbcSettings::current)
                .map(Object::toString)
                .orElse(null);
    }

    /** A login that rotates is given as a supplier or a publisher. */
    private static @Nullable Object current(Object value) {
        if (value instanceof Publisher<?> publisher) {
            return Mono.from(publisher).block(LOGIN_TIMEOUT);
        }
        return value instanceof Supplier<?> supplier ? supplier.get() : value;
    }

    /** The record's own might show a key's password. */
    @Override
    public String toString() {
        return "Settings of " + driver();
    }
}
