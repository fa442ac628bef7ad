package dev.ratelimit.internal.postgres;

import static java.util.Objects.requireNonNull;

import com.zaxxer.hikari.HikariDataSource;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.container.ContainerImageMetadata;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.jdbc.DataSourceBuilder;
import org.springframework.boot.jdbc.UnsupportedDataSourcePropertyException;
import org.springframework.core.env.Environment;
import org.springframework.jdbc.datasource.SimpleDriverDataSource;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;
import org.springframework.util.StringUtils;

/**
 * Finds the application's database, and takes no connection from its pool. Beans come before properties, since Boot
 * may have made them from a service connection and ignored the properties. An address is read again for each
 * connection, so that a rotated password is followed.
 */
public record ApplicationAddress(ConfigurableListableBeanFactory beans) {
    // Boot 4 has moved both.
    private static final List<String> JDBC_DETAILS = List.of(
            "org.springframework.boot.jdbc.autoconfigure.JdbcConnectionDetails",
            "org.springframework.boot.autoconfigure.jdbc.JdbcConnectionDetails");
    private static final List<String> R2DBC_DETAILS = List.of(
            "org.springframework.boot.r2dbc.autoconfigure.R2dbcConnectionDetails",
            "org.springframework.boot.autoconfigure.r2dbc.R2dbcConnectionDetails");

    /** A {@code ConnectionDetails} bean, and the interface that it has in this version of Boot. */
    private record Details(Class<?> type, Object bean) {
        @Nullable
        Object get(String getter) {
            return ReflectionUtils.invokeMethod(ClassUtils.getMethod(type, getter), bean);
        }

        String jdbcUrl() {
            return String.valueOf(get("getJdbcUrl"));
        }

        Address jdbc() {
            return Address.ofJdbc(jdbcUrl(), Map.of(), (String) get("getUsername"), (String) get("getPassword"));
        }

        R2dbcSettings r2dbc() {
            return R2dbcSettings.of(requireNonNull(get("getConnectionFactoryOptions")));
        }
    }

    /** Empty if the application has no single database. */
    public Optional<Supplier<Address>> find() {
        return ofDataSource()
                .or(() -> unique(JDBC_DETAILS).map(details -> details::jdbc))
                .or(() -> unique(R2DBC_DETAILS)
                        .filter(ApplicationAddress::isDeclared)
                        .flatMap(details -> ofR2dbc()))
                .or(this::ofJdbcProperties)
                .or(this::ofR2dbc);
    }

    /** A PostgreSQL that Testcontainers or Docker Compose has started for the application. */
    public Optional<Supplier<Address>> ofContainer() {
        return Stream.<Supplier<Address>>concat(
                        containers(JDBC_DETAILS)
                                .filter(details -> details.jdbcUrl().startsWith(Address.JDBC))
                                .map(details -> details::jdbc),
                        containers(R2DBC_DETAILS)
                                .map(Details::r2dbc)
                                .filter(R2dbcSettings::isPostgres)
                                .map(settings -> settings::address))
                .findFirst();
    }

    private static boolean isDeclared(Details details) {
        return !details.bean().getClass().getSimpleName().equals("PropertiesR2dbcConnectionDetails");
    }

    private Optional<Supplier<Address>> ofDataSource() {
        return Optional.ofNullable(beans.getBeanProvider(DataSource.class).getIfUnique())
                .flatMap(source -> ifPresent("com.zaxxer.hikari.HikariDataSource")
                        .flatMap(present -> Hikari.addressOf(source))
                        .or(() -> ifPresent("org.springframework.boot.jdbc.DataSourceBuilder")
                                .flatMap(present ->
                                        ifPresent("org.springframework.jdbc.datasource.SimpleDriverDataSource"))
                                .flatMap(present -> OtherPools.addressOf(source))));
    }

    private Optional<Supplier<Address>> ofJdbcProperties() {
        return Optional.ofNullable(property("url"))
                .filter(StringUtils::hasText)
                .map(url -> () -> Address.ofJdbc(url.strip(), Map.of(), property("username"), property("password")));
    }

    private @Nullable String property(String name) {
        return binder().bind("spring.datasource." + name, String.class).orElse(null);
    }

    private Optional<Supplier<Address>> ofR2dbc() {
        return ifPresent("io.r2dbc.spi.ConnectionFactoryOptions")
                .flatMap(present -> r2dbcSettings())
                .map(found -> () -> r2dbcSettings().orElse(found).address());
    }

    private Optional<R2dbcSettings> r2dbcSettings() {
        return ifPresent("org.springframework.boot.r2dbc.OptionsCapableConnectionFactory")
                .flatMap(present -> R2dbcSettings.ofFactory(beans))
                .or(() -> unique(R2DBC_DETAILS).map(Details::r2dbc))
                .or(() -> R2dbcSettings.ofProperties(binder()));
    }

    private Binder binder() {
        return Binder.get(beans.getBean(Environment.class));
    }

    private Optional<Details> unique(List<String> types) {
        return types.stream()
                .flatMap(name -> ifPresent(name).stream())
                .flatMap(type -> Stream.ofNullable(beans.getBeanProvider(type).getIfUnique())
                        .map(bean -> new Details(type, bean)))
                .findFirst();
    }

    private Stream<Details> containers(List<String> types) {
        return types.stream()
                .flatMap(name -> ifPresent(name).stream())
                .flatMap(type -> Stream.of(beans.getBeanNamesForType(type))
                        .filter(name -> beans.containsBeanDefinition(name)
                                && ContainerImageMetadata.isPresent(beans.getBeanDefinition(name)))
                        .map(name -> new Details(type, beans.getBean(name))));
    }

    private Optional<Class<?>> ifPresent(String type) {
        ClassLoader loader = beans.getBeanClassLoader();
        return ClassUtils.isPresent(type, loader)
                ? Optional.of(ClassUtils.resolveClassName(type, loader))
                : Optional.empty();
    }

    /** Apart, since Hikari may be absent. */
    private static final class Hikari {
        static Optional<Supplier<Address>> addressOf(DataSource source) {
            try {
                HikariDataSource pool =
                        source.isWrapperFor(HikariDataSource.class) ? source.unwrap(HikariDataSource.class) : null;
                return pool == null || pool.getJdbcUrl() == null ? Optional.empty() : Optional.of(() -> read(pool));
            } catch (SQLException | IllegalStateException notAWrapper) {
                return Optional.empty();
            }
        }

        private static Address read(HikariDataSource pool) {
            Map<String, String> options = new HashMap<>();
            pool.getDataSourceProperties().forEach((name, value) -> options.put(name.toString(), value.toString()));
            // Hikari sets the schema after connecting, so it wins over the URL's.
            return Address.ofJdbc(pool.getJdbcUrl(), options, pool.getUsername(), pool.getPassword())
                    .with("currentSchema", pool.getSchema() == null ? null : '"' + pool.getSchema() + '"')
                    .withInitSql(pool.getConnectionInitSql());
        }
    }

    /**
     * Boot can read the URL and the login of most kinds of {@code DataSource}. Apart, since its JDBC module may be
     * absent.
     */
    private static final class OtherPools {
        static Optional<Supplier<Address>> addressOf(DataSource source) {
            try {
                return Optional.ofNullable(copy(source).getUrl()).map(url -> () -> {
                    SimpleDriverDataSource current = copy(source);
                    return Address.ofJdbc(url, Map.of(), current.getUsername(), current.getPassword());
                });
            } catch (UnsupportedDataSourcePropertyException | IllegalStateException unknownKind) {
                return Optional.empty();
            }
        }

        private static SimpleDriverDataSource copy(DataSource source) {
            return DataSourceBuilder.derivedFrom(source)
                    .type(SimpleDriverDataSource.class)
                    .build();
        }
    }
}
