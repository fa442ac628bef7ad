package dev.ratelimit.autoconfigure;

import com.zaxxer.hikari.HikariDataSource;
import dev.ratelimit.internal.postgres.Address;
import dev.ratelimit.internal.postgres.Database;
import dev.ratelimit.internal.postgres.Schema;
import java.sql.SQLException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.core.env.Environment;
import org.springframework.util.ClassUtils;
import org.springframework.util.StringUtils;

/** Finds the address and the login of the limiter's database. It reads the application's settings, and never takes a connection from its pool. */
record ApplicationDatabase(RateLimitProperties.Postgres typed, ConfigurableListableBeanFactory beans) {
    Database find(Duration timeout) {
        Supplier<Address> found = address();
        Supplier<Address> address = () -> found.get()
                .withLogin(
                        Values.optional(typed.username()),
                        StringUtils.hasLength(typed.password()) ? typed.password() : null);
        Values.read("postgres.url", address);
        boolean initializes = typed.initializeSchema() == RateLimitProperties.SchemaChoice.ALWAYS;
        return new Database(
                address,
                Values.read("postgres.schema", () -> Schema.of(Values.optional(typed.schema()), initializes)),
                timeout);
    }

    private Supplier<Address> address() {
        String own = Values.optional(typed.url());
        if (own != null) {
            return () -> Address.ofJdbc(own, Map.of());
        }
        Supplier<Address> pooled = ClassUtils.isPresent(
                        "com.zaxxer.hikari.HikariDataSource", getClass().getClassLoader())
                ? Hikari.addressOf(beans.getBeanProvider(DataSource.class).getIfUnique())
                : null;
        if (pooled != null) {
            return pooled;
        }
        String jdbc = Values.optional(property("spring.datasource.url"));
        if (jdbc != null) {
            return () -> Address.ofJdbc(jdbc, Map.of())
                    .withLogin(property("spring.datasource.username"), property("spring.datasource.password"));
        }
        String r2dbc = Values.optional(property("spring.r2dbc.url"));
        if (r2dbc != null) {
            Map<String, String> options = binder().bind(
                            "spring.r2dbc.properties", Bindable.mapOf(String.class, String.class))
                    .orElseGet(Map::of);
            return () -> Address.ofR2dbc(r2dbc, options)
                    .withLogin(property("spring.r2dbc.username"), property("spring.r2dbc.password"));
        }
        throw Values.invalid(
                "postgres.url",
                "It is missing, and the application has no single database that the limiter can find.",
                "Set it, or spring.datasource.url, to a URL such as jdbc:postgresql://HOST/DATABASE.");
    }

    private Binder binder() {
        return Binder.get(beans.getBean(Environment.class));
    }

    private @Nullable String property(String name) {
        return binder().bind(name, String.class).orElse(null);
    }

    /** Apart, since Hikari may be absent. */
    private static final class Hikari {
        /** The pool's settings are read again for each connection, so that a password that is rotated there is followed. */
        static @Nullable Supplier<Address> addressOf(@Nullable DataSource source) {
            try {
                HikariDataSource pool = source != null && source.isWrapperFor(HikariDataSource.class)
                        ? source.unwrap(HikariDataSource.class)
                        : null;
                return pool == null || pool.getJdbcUrl() == null ? null : () -> read(pool);
            } catch (SQLException | IllegalStateException notAWrapper) {
                return null;
            }
        }

        private static Address read(HikariDataSource pool) {
            Map<String, String> options = new HashMap<>();
            pool.getDataSourceProperties().forEach((name, value) -> options.put(name.toString(), value.toString()));
            if (pool.getSchema() != null) {
                options.put("currentSchema", '"' + pool.getSchema() + '"');
            }
            return Address.ofJdbc(pool.getJdbcUrl(), options).withLogin(pool.getUsername(), pool.getPassword());
        }
    }
}
