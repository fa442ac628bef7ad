package dev.ratelimit.internal.rule;

import java.util.function.Supplier;

/** A setting that can't be used. The message gives the place, the text and the fix. */
public final class InvalidSettingException extends IllegalArgumentException {

    private static final long serialVersionUID = 1L;

    private final String problem;
    private final String fix;

    public InvalidSettingException(String problem, String fix) {
        super(problem + " " + fix);
        this.problem = problem;
        this.fix = fix;
    }

    /** Runs {@code reader}, and puts {@code place} (a property or a method) in front of its complaint. */
    public static <T> T at(String place, Supplier<T> reader) {
        try {
            return reader.get();
        } catch (InvalidSettingException e) {
            throw new InvalidSettingException(place + ": " + e.problem, e.fix);
        }
    }

    public String problem() {
        return problem;
    }

    public String fix() {
        return fix;
    }
}
