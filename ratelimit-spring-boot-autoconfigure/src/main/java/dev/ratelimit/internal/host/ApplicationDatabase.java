package dev.ratelimit.internal.host;

import dev.ratelimit.internal.config.Values;
import dev.ratelimit.internal.postgres.Address;
import dev.ratelimit.internal.postgres.ApplicationAddress;
import dev.ratelimit.internal.postgres.Database;
import dev.ratelimit.internal.postgres.Schema;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.settings.RateLimitProperties;
import java.time.Duration;
import java.util.Map;
import java.util.function.Supplier;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.util.StringUtils;

/** Finds the address and the login of the limiter's database. It reads the application's settings, and never takes a connection from its pool. */
public record ApplicationDatabase(RateLimitProperties.Postgres typed, ConfigurableListableBeanFactory beans) {
    public Database find(Duration timeout) {
        Supplier<Address> address = Values.read("postgres.url", this::address);
        Values.read("postgres.url", address);
        boolean initializes = typed.initializeSchema() == RateLimitProperties.SchemaChoice.ALWAYS;
        return new Database(
                address,
                Values.read("postgres.schema", () -> Schema.of(Values.optional(typed.schema()), initializes)),
                timeout);
    }

    private Supplier<Address> address() {
        ApplicationAddress application = new ApplicationAddress(beans);
        String own = Values.optional(typed.url());
        if (own != null) {
            // A test that has started a database must not write to the real one.
            return application.ofContainer().orElseGet(() -> withOwnLogin(() -> Address.ofJdbc(own, Map.of())));
        }
        Supplier<Address> found = application
                .find()
                .orElseThrow(() -> new InvalidSettingException(
                        "It is missing, and the application has no single database that the limiter can find.",
                        "Set it, or spring.datasource.url, to a URL such as jdbc:postgresql://HOST/DATABASE."));

        return withOwnLogin(found);
    }

    private Supplier<Address> withOwnLogin(Supplier<Address> address) {
        return () -> address.get()
                .withLogin(
                        Values.optional(typed.username()),
                        StringUtils.hasLength(typed.password()) ? typed.password() : null);
    }
}
