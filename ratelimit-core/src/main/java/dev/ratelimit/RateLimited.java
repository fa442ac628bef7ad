package dev.ratelimit;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Inherited;
import java.lang.annotation.Repeatable;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/**
 * Limits calls to a method of a Spring bean, or to every public method of a type. A refused call throws {@link
 * RateLimitExceededException}, which becomes a 429 in a web request.
 *
 * <p>A proxy applies the limit, so a bean's calls to its own methods are not limited.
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

    /**
     * The name of a rule under {@code ratelimit.rules}. If you give neither a name nor a {@link #limit}, the rule named
     * {@code default} applies.
     */
    String value() default "";

    /** Limits for this method alone, such as {@code 10/min}, in place of a named rule. You can use placeholders. */
    String[] limit() default {};

    /**
     * Whom to count, in place of the rule's key. Each part is a key source such as {@code ip}, or SpEL that starts with
     * {@code #} or {@code @}, such as {@code #customerId}.
     */
    String[] key() default {};

    /**
     * The units that a call costs, as a number or as SpEL over the method's parameters. The limiter charges them before
     * the method runs. Without {@link #settle}, they stay charged if the method throws, unless the rule has {@code
     * count: successes}.
     */
    String cost() default "";

    /**
     * The real cost, which replaces {@link #cost} when the work ends. It is SpEL over the parameters, {@code #result},
     * and {@code #error} if the work failed.
     *
     * <p>If the work fails and this expression still gives a number, the caller pays that number. If it gives none, a
     * billed rule bills nothing, and any other rule treats {@link #cost} as the real cost.
     *
     * <p>A client that hangs up is no failure. If this expression gives no number then, the caller pays {@link #cost}.
     */
    String settle() default "";

    /** How long a call may wait for its turn, such as {@code 2s}, in place of the rule's {@code max-wait}. */
    String maxWait() default "";

    /**
     * The name of a method to call instead of throwing when this annotation refuses a call. It must be in the same
     * bean, and have the same parameters and return type. It may take a {@link Decision} as an extra last parameter.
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
