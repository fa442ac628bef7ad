package dev.ratelimit.internal.aspect;

import dev.ratelimit.Decision;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Text;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.support.AopUtils;
import org.springframework.core.KotlinDetector;
import org.springframework.core.MethodParameter;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** The method that runs in place of a refused call. */
record Fallback(Method method, int ownParameters, boolean takesDecision) {

    /** Of two overloads, the one that takes the decision. */
    static Fallback find(String name, Method limited, Class<?> beanType) {
        List<Class<?>> own = parametersOf(limited);
        List<Class<?>> withDecision =
                Stream.<Class<?>>concat(own.stream(), Stream.of(Decision.class)).toList();
        Method found = Stream.of(withDecision, own)
                .flatMap(wanted -> Stream.of(ReflectionUtils.getUniqueDeclaredMethods(
                                beanType, ReflectionUtils.USER_DECLARED_METHODS))
                        .filter(method -> method.getName().equals(name)
                                && !method.equals(limited)
                                && parametersOf(method).equals(wanted)))
                .findFirst()
                .orElseThrow(() -> new InvalidSettingException(
                        "fallback: " + beanType.getSimpleName() + " has no other method " + Text.quote(name)
                                + " with these parameters.",
                        "Declare " + name
                                + own.stream().map(Class::getSimpleName).collect(Collectors.joining(", ", "(", ")"))
                                + ", optionally with a last Decision."));
        boolean suspends = KotlinDetector.isSuspendingFunction(found);
        if ((suspends && !KotlinDetector.isSuspendingFunction(limited))
                || !ClassUtils.isAssignable(resultOf(limited), resultOf(found))) {
            throw new InvalidSettingException(
                    "fallback: " + Text.quote(name) + (suspends ? " suspends and returns " : " returns ")
                            + resultOf(found).getSimpleName() + ".",
                    "Declare it as the limited method is, returning "
                            + resultOf(limited).getSimpleName() + ".");
        }
        return new Fallback(found, own.size(), parametersOf(found).size() > own.size());
    }

    /** Without the continuation of a function that suspends. */
    private static List<Class<?>> parametersOf(Method method) {
        return List.of(method.getParameterTypes())
                .subList(0, method.getParameterCount() - (KotlinDetector.isSuspendingFunction(method) ? 1 : 0));
    }

    private static Class<?> resultOf(Method method) {
        return new MethodParameter(method, -1).getParameterType();
    }

    /** For a function that suspends, it gives a publisher of the result. */
    @Nullable
    Object run(MethodInvocation refused, Decision decision) throws Throwable {
        @Nullable Object[] given = refused.getArguments();
        @Nullable Object[] arguments = Arrays.copyOf(given, method.getParameterCount());
        if (takesDecision) {
            arguments[ownParameters] = decision;
        }
        if (KotlinDetector.isSuspendingFunction(method)) {
            arguments[arguments.length - 1] = given[given.length - 1];
        }
        return AopUtils.invokeJoinpointUsingReflection(refused.getThis(), method, arguments);
    }
}
