package dev.ratelimit.internal.postgres;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Text;
import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Properties;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.postgresql.Driver;

/**
 * How to reach a database.
 *
 * @param url has no parameters, since those would win over the options
 * @param options the driver's, with the login and TLS
 */
public record Address(String url, Map<String, String> options) {
    private static final String JDBC = "jdbc:postgresql:";
    private static final String FIX = "Write a URL such as jdbc:postgresql://HOST:5432/DATABASE.";
    private static final Pattern R2DBC = Pattern.compile(
            "r2dbc(s?):(?:pool:)?postgres(?:ql)?(?::failover)?://(?:([^:@/]*)(?::([^@/]*))?@)?([^?]*)(?:\\?(.*))?");
    private static final Map<String, String> R2DBC_OPTIONS = Map.of(
            "ssl",
            "ssl",
            "sslmode",
            "sslmode",
            "sslrootcert",
            "sslrootcert",
            "sslcert",
            "sslcert",
            "sslkey",
            "sslkey",
            "sslpassword",
            "sslpassword",
            "schema",
            "currentSchema",
            "currentschema",
            "currentSchema",
            "user",
            "user",
            "password",
            "password");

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
        return new Address(base, options);
    }

    public static Address ofR2dbc(String url, Map<String, String> given) {
        Matcher parts = R2DBC.matcher(url);
        if (!parts.matches()) {
            throw notPostgres(url);
        }
        Map<String, String> all = new HashMap<>(given);
        for (String pair :
                parts.group(5) == null ? new String[0] : parts.group(5).split("&", -1)) {
            String[] sides = pair.split("=", 2);
            all.put(sides[0], decoded(sides[sides.length - 1]));
        }
        Map<String, String> options = new HashMap<>(parts.group(1).isEmpty() ? Map.of() : Map.of("ssl", "true"));
        all.forEach((name, value) -> {
            String option = R2DBC_OPTIONS.get(name.toLowerCase(Locale.ROOT).replace("-", ""));
            if (option != null) {
                options.put(option, option.equals("sslmode") ? value.replace('_', '-') : value);
            }
        });
        return ofJdbc(JDBC + "//" + parts.group(4), options)
                .withLogin(
                        parts.group(2) == null ? null : decoded(parts.group(2)),
                        parts.group(3) == null ? null : decoded(parts.group(3)));
    }

    private static String decoded(String text) {
        return URLDecoder.decode(text.replace("+", "%2B"), StandardCharsets.UTF_8);
    }

    /** It shows the scheme alone, since the rest may hold a password. */
    private static InvalidSettingException notPostgres(String url) {
        return new InvalidSettingException(
                "The database at " + Text.quote(url.replaceFirst("(?s)^(\\w*:?[\\w-]*).*", "$1..."))
                        + " is not one for PostgreSQL's JDBC driver.",
                FIX);
    }

    /** What is null stays as it is. */
    public Address withLogin(@Nullable String user, @Nullable String password) {
        Map<String, String> changed = new HashMap<>(options);
        if (user != null) {
            changed.put("user", user);
        }
        if (password != null) {
            changed.put("password", password);
        }
        return new Address(url, changed);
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
