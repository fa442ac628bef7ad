package dev.ratelimit.internal.rule;

import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * One place that a key's value comes from.
 *
 * @param name the header, parameter, variable, claim or bean; empty for the other types
 * @param tag keeps values of different sources apart; part of the stored format
 * @param everyValue whether it is read for a condition, which needs all of its values where a key takes one
 */
public record KeySource(Type type, String name, boolean lower, String tag, boolean everyValue) {

    public static final KeySource IP = new KeySource(Type.IP, "", false);
    public static final KeySource USER = new KeySource(Type.USER, "", false);

    public static final KeySource LOGIN_NAME = new KeySource(Type.LOGIN_NAME, "", false);

    private static final String USUAL_LOGIN_FIELD = "username";
    private static final Pattern LOWER = Pattern.compile("(?i)lower\\s*\\((.*)\\)");
    private static final Pattern HEADER_NAME = Pattern.compile("[\\w!#$%&'*+.^`~-]+");

    public enum Type {
        IP,
        USER,
        HEADER,
        PARAM,
        PATH,
        CLAIM,
        ROUTE,
        METHOD,
        GLOBAL,
        BEAN,
        LOGIN_NAME;

        boolean takesName() {
            return isNamed() || this == LOGIN_NAME;
        }

        boolean isNamed() {
            return this == HEADER || this == PARAM || this == PATH || this == CLAIM || this == BEAN;
        }
    }

    private KeySource(Type type, String name, boolean lower) {
        this(type, name, lower, name.isEmpty() ? Text.spell(type) : Text.spell(type) + ":" + name, false);
    }

    public static KeySource parse(String text) {
        Matcher lower = LOWER.matcher(text.strip());
        boolean lowered = lower.matches();
        String source = lowered ? lower.group(1) : text;
        int colon = source.indexOf(':');
        String word = (colon < 0 ? source : source.substring(0, colon)).strip();
        String name = colon < 0 ? "" : source.substring(colon + 1).strip();
        for (Type type : Type.values()) {
            boolean wellNamed = type == Type.HEADER
                    ? HEADER_NAME.matcher(name).matches()
                    : colon < 0 ? !type.isNamed() : type.takesName() && !name.isEmpty() && !name.contains(" ");
            if (Text.spell(type).equalsIgnoreCase(word.replace('_', '-')) && wellNamed) {
                return new KeySource(type, type == Type.HEADER ? name.toLowerCase(Locale.ROOT) : name, lowered);
            }
        }
        throw new InvalidSettingException(
                Text.quote(text) + " is not a key source.",
                "Use ip, user, header:NAME, param:NAME, path:VARIABLE, claim:NAME, route, method, global, bean:NAME"
                        + ", login-name, login-name:FIELD or lower(SOURCE).");
    }

    /** The source as a condition reads it. Most types never have more than one value. */
    public KeySource withEveryValue() {
        boolean repeats = type == Type.HEADER || type == Type.PARAM || type == Type.CLAIM || type == Type.LOGIN_NAME;
        return new KeySource(type, name, lower, tag, repeats);
    }

    /** The field of a form that {@code login-name} reads. */
    public String loginField() {
        return name.isEmpty() ? USUAL_LOGIN_FIELD : name;
    }

    /** Whether every request has a value for it. */
    public boolean isAlwaysThere() {
        return type == Type.IP || type == Type.ROUTE || type == Type.METHOD || type == Type.GLOBAL;
    }

    boolean isInTheHead() {
        return type == Type.IP || type == Type.HEADER || type == Type.METHOD || type == Type.GLOBAL;
    }

    /** Whether the value is known only after Spring Security has run. */
    public boolean isOfTheLogin() {
        return type == Type.USER || type == Type.CLAIM;
    }

    /** Whether the value may depend on Spring Security having run. A bean may read the login. */
    public boolean needsSecurity() {
        return isOfTheLogin() || type == Type.BEAN;
    }

    @Override
    public String toString() {
        return lower ? "lower(" + tag() + ")" : tag();
    }
}
