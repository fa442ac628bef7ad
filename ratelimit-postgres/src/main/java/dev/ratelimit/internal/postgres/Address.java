package dev.ratelimit.internal.postgres;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Text;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import org.jspecify.annotations.Nullable;
import org.postgresql.Driver;

/**
 * How to reach a database.
 *
 * @param url has no parameters, since those would win over the options
 * @param options the driver's, with the login and TLS
 * @param initSql runs on each new connection
 */
public record Address(
        String url, Map<String, String> options, @Nullable String initSql) {
    static final String JDBC = "jdbc:postgresql:";
    private static final String FIX = "Write a URL such as jdbc:postgresql://HOST:5432/DATABASE.";

    /** A login in the URL wins over this one, as it does in the driver. */
    static Address ofJdbc(String url, Map<String, String> defaults, @Nullable String user, @Nullable String password) {
        return ofJdbc(
                url, new Address(url, defaults, null).withLogin(user, password).options());
    }

    public static Address ofJdbc(String url, Map<String, String> defaults) {
        if (!url.startsWith(JDBC)) {
            throw notPostgres(url);
        }
        String base = url.split("\\?", 2)[0];
        // The driver would log the URL, and the password with it.
        if (base.contains("@")) {
            throw new InvalidSettingException(
                    "A JDBC URL has no login in front of its host.",
                    "Give it as ratelimit.postgres.username and ratelimit.postgres.password.");
        }
        Properties read = Driver.parseURL(base, null) == null ? null : Driver.parseURL(url, properties(defaults));
        if (read == null) {
            throw new InvalidSettingException("The driver can't read " + Text.quote(base) + " or its parameters.", FIX);
        }
        Map<String, String> options = new HashMap<>();
        read.stringPropertyNames().forEach(name -> options.put(name, read.getProperty(name)));
        return new Address(base, options, null);
    }

    /** It shows the scheme alone, since the rest may hold a password. */
    static InvalidSettingException notPostgres(String url) {
        return new InvalidSettingException(
                "The database at " + Text.quote(url.replaceFirst("(?s)^(\\w*:?[\\w-]*).*", "$1..."))
                        + " is not one for PostgreSQL's JDBC driver.",
                FIX);
    }

    /** What is null stays as it is. */
    public Address withLogin(@Nullable String user, @Nullable String password) {
        return with("user", user).with("password", password);
    }

    /** A value of null leaves the option as it is. */
    Address with(String option, @Nullable String value) {
        Map<String, String> changed = new HashMap<>(options);
        if (value != null) {
            changed.put(option, value);
        }
        return new Address(url, changed, initSql);
    }

    Address withInitSql(@Nullable String sql) {
        return new Address(url, options, sql);
    }

    static Properties properties(Map<String, String> options) {
        Properties properties = new Properties();
        options.forEach(properties::setProperty);
        return properties;
    }

    /** The record's own would show the password. */
    @Override
    public String toString() {
        return url;
    }
}
