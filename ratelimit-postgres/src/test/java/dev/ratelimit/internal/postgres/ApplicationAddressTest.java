package dev.ratelimit.internal.postgres;

import static org.assertj.core.api.Assertions.assertThat;

import io.r2dbc.spi.ConnectionFactoryOptions;
import io.r2dbc.spi.Option;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.postgresql.ds.PGSimpleDataSource;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.autoconfigure.container.ContainerImageMetadata;
import org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration;
import org.springframework.boot.jdbc.autoconfigure.JdbcConnectionDetails;
import org.springframework.boot.r2dbc.autoconfigure.ConnectionFactoryOptionsBuilderCustomizer;
import org.springframework.boot.r2dbc.autoconfigure.R2dbcAutoConfiguration;
import org.springframework.boot.r2dbc.autoconfigure.R2dbcConnectionDetails;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.jdbc.datasource.lookup.AbstractRoutingDataSource;
import reactor.core.publisher.Mono;

/** Boot's own auto-configurations make the beans. Nothing connects. */
class ApplicationAddressTest {
    private static final String REAL = "jdbc:postgresql://127.0.0.1:1/real";
    private static final String TEST = "jdbc:postgresql://127.0.0.1:1/test";
    private static final String REAL_R2DBC = "spring.r2dbc.url=r2dbc:postgresql://real@127.0.0.1:1/real";
    private static final R2dbcConnectionDetails R2DBC_DETAILS =
            () -> ConnectionFactoryOptions.parse("r2dbc:postgresql://tester:secret@127.0.0.1:1/test");

    private final ApplicationContextRunner bare = new ApplicationContextRunner();
    private final ApplicationContextRunner jdbc =
            bare.withConfiguration(AutoConfigurations.of(DataSourceAutoConfiguration.class));
    private final ApplicationContextRunner r2dbc =
            bare.withConfiguration(AutoConfigurations.of(R2dbcAutoConfiguration.class));

    private record JdbcDetails(String getJdbcUrl, String getUsername, String getPassword)
            implements JdbcConnectionDetails {}

    private static Optional<Address> read(
            ApplicationContextRunner application, Function<ApplicationAddress, Optional<Supplier<Address>>> way) {
        List<Address> found = new ArrayList<>();
        application.run(context -> way.apply(new ApplicationAddress(context.getBeanFactory()))
                .ifPresent(address -> found.add(address.get())));
        return found.stream().findFirst();
    }

    private static Address find(ApplicationContextRunner application) {
        return read(application, ApplicationAddress::find).orElseThrow();
    }

    private static void assertIsTheTests(Address address) {
        assertThat(address.url()).isEqualTo(TEST);
        assertThat(address.options()).containsEntry("user", "tester").containsEntry("password", "secret");
    }

    @Test
    void r2dbcConnectionDetailsComeBeforeAllProperties() {
        for (ApplicationContextRunner application : List.of(bare, r2dbc)) {
            assertIsTheTests(find(application
                    .withPropertyValues(REAL_R2DBC, "spring.r2dbc.username=real", "spring.datasource.url=" + REAL)
                    .withBean(R2dbcConnectionDetails.class, () -> R2DBC_DETAILS)));
        }
    }

    @Test
    void jdbcConnectionDetailsComeBeforeAllPropertiesWithAnyPoolOrNone() {
        for (ApplicationContextRunner application : List.of(
                bare, jdbc, jdbc.withPropertyValues("spring.datasource.type=" + PGSimpleDataSource.class.getName()))) {
            assertIsTheTests(find(application
                    .withPropertyValues("spring.datasource.url=" + REAL, "spring.datasource.username=real")
                    .withBean(JdbcConnectionDetails.class, () -> new JdbcDetails(TEST, "tester", "secret"))));
        }
    }

    @Test
    void aDataSourceThatHasReplacedBootsComesBeforeTheProperties() {
        assertIsTheTests(find(jdbc.withPropertyValues("spring.datasource.url=" + REAL)
                .withBean(DataSource.class, () -> new DriverManagerDataSource(TEST, "tester", "secret"))));
    }

    @Test
    void thePropertiesServeWhereTheDataSourceCannotBeRead() {
        AbstractRoutingDataSource routing = new AbstractRoutingDataSource() {
            @Override
            protected Object determineCurrentLookupKey() {
                return "nobody";
            }
        };
        routing.setTargetDataSources(Map.of());
        assertThat(find(jdbc.withPropertyValues("spring.datasource.url=" + REAL)
                                .withBean(DataSource.class, () -> routing))
                        .url())
                .isEqualTo(REAL);
    }

    @Test
    void aJdbcUrlStillComesBeforeAnR2dbcUrl() {
        assertThat(find(r2dbc.withPropertyValues(REAL_R2DBC, "spring.datasource.url=" + TEST))
                        .url())
                .isEqualTo(TEST);
    }

    @Test
    void onlyAContainerOfPostgresCountsAsOne() {
        ContainerImageMetadata image = new ContainerImageMetadata("image");
        assertThat(read(
                        bare.withBean(R2dbcConnectionDetails.class, () -> R2DBC_DETAILS),
                        ApplicationAddress::ofContainer))
                .isEmpty();
        ApplicationContextRunner mysql = bare.withBean(
                JdbcConnectionDetails.class,
                () -> new JdbcDetails("jdbc:mysql://127.0.0.1:1/a", "a", "b"),
                image::addTo);
        assertThat(read(mysql, ApplicationAddress::ofContainer)).isEmpty();
        assertIsTheTests(read(
                        mysql.withBean(R2dbcConnectionDetails.class, () -> R2DBC_DETAILS, image::addTo),
                        ApplicationAddress::ofContainer)
                .orElseThrow());
        assertIsTheTests(read(
                        bare.withBean(
                                JdbcConnectionDetails.class,
                                () -> new JdbcDetails(TEST, "tester", "secret"),
                                image::addTo),
                        ApplicationAddress::ofContainer)
                .orElseThrow());
    }

    @Test
    void aUserInTheUrlWinsAsItDoesForTheApplication() {
        for (ApplicationContextRunner application : List.of(bare, jdbc)) {
            assertIsTheTests(find(application.withPropertyValues(
                    "spring.datasource.url=" + TEST + "?user=tester",
                    "spring.datasource.username=other",
                    "spring.datasource.password=secret")));
        }
        for (ApplicationContextRunner application : List.of(bare, r2dbc)) {
            assertIsTheTests(find(application.withPropertyValues(
                    "spring.r2dbc.url=r2dbc:postgresql://tester@127.0.0.1:1",
                    "spring.r2dbc.name=test",
                    "spring.r2dbc.username=other",
                    "spring.r2dbc.password=secret")));
        }
    }

    @Test
    void aCustomizerOfR2dbcAndItsRotatingLoginApply() {
        Supplier<String> user = () -> "tester";
        assertIsTheTests(find(r2dbc.withPropertyValues(REAL_R2DBC)
                .withBean(
                        ConnectionFactoryOptionsBuilderCustomizer.class,
                        () -> options -> options.option(ConnectionFactoryOptions.DATABASE, "test")
                                .option(Option.valueOf("user"), user)
                                .option(Option.valueOf("password"), Mono.just("secret")))));
    }

    @Test
    void r2dbcsHostsTlsAndSessionSettingsAreSpelledForJdbc() {
        Address address = find(r2dbc.withPropertyValues(
                "spring.r2dbc.url=r2dbcs:postgresql:failover://a@127.0.0.1:1,127.0.0.1:2/my%20shop",
                "spring.r2dbc.properties.options=search_path=shop, public;role=shop"));
        assertThat(address.url()).isEqualTo("jdbc:postgresql://127.0.0.1:1,127.0.0.1:2/my+shop");
        assertThat(address.options())
                .containsEntry("sslmode", "verify-full")
                .containsEntry("options", "-c search_path=shop,\\ public -c role=shop");
    }

    @Test
    void hikarisSchemaWinsOverTheUrls() {
        assertThat(find(jdbc.withPropertyValues(
                                "spring.datasource.url=" + TEST + "?currentSchema=other",
                                "spring.datasource.hikari.schema=Shop"))
                        .options())
                .containsEntry("currentSchema", "\"Shop\"");
    }
}
