package dev.ratelimit;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Inherited;
import java.lang.annotation.Repeatable;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Limits calls to a method of a Spring bean, or to every public method of a type. A refused call throws
 * {@link RateLimitExceededException}, which a web request answers with a 429.
 *
 * <p>The limit is applied by a proxy, so a bean's calls to its own methods are not limited.
 *
 * <pre>
 * &#64;RateLimited(limit = "10/min", key = "ip")
 * public List&lt;String&gt; search(String query) {
 *     return index.find(query);
 * }
 * </pre>
 */
@Target({ElementType.METHOD, ElementType.TYPE})
@Retention(RetentionPolicy.RUNTIME)
@Repeatable(RateLimited.List.class)
@Inherited
@Documented
public @interface RateLimited {

    /** The name of a rule under {@code ratelimit.rules}. With no name and no {@link #limit}, the rule "default". */
    String value() default "";

    /** Limits such as {@code 10/min}, for a rule of this method's own. Placeholders are resolved. */
    String[] limit() default {};

    /** Whom to count, in place of the rule's key. A part that starts with {@code #} or {@code @} is SpEL. */
    String[] key() default {};

    /** The units that a call costs: a number, or SpEL over the method's parameters. */
    String cost() default "";

    /** The real cost, once the work has ended: SpEL over the parameters, {@code #result}, and {@code #error} if it failed. */
    String settle() default "";

    /** How long a call may wait for its turn, such as {@code 2s}, in place of the rule's {@code max-wait}. */
    String maxWait() default "";

    /**
     * A method of the same bean that runs in place of a refused call. It has the same parameters, and optionally a last
     * {@link Decision}.
     */
    String fallback() default "";

    /** Holds repeated annotations. */
    @Target({ElementType.METHOD, ElementType.TYPE})
    @Retention(RetentionPolicy.RUNTIME)
    @Inherited
    @Documented
    @interface List {
        RateLimited[] value();
    }
}
