package dev.ratelimit.internal.aspect;

import dev.ratelimit.RateLimited;
import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.aop.support.AopUtils;
import org.springframework.core.annotation.AnnotationUtils;
import org.springframework.core.annotation.MergedAnnotation;
import org.springframework.core.annotation.MergedAnnotationPredicates;
import org.springframework.core.annotation.MergedAnnotations;
import org.springframework.util.ReflectionUtils;

/** Finds the {@link RateLimited} annotations that apply to a method of a bean. */
public final class Annotations {

    // Every method of every bean is asked about at start-up, and nearly all can be ruled out a type at a time.
    private static final ClassValue<Boolean> IN_HIERARCHY = new ClassValue<>() {
        @Override
        protected Boolean computeValue(Class<?> type) {
            return AnnotationUtils.isCandidateClass(type, RateLimited.class)
                    && (mayDeclare(type)
                            || Stream.concat(Stream.ofNullable(type.getSuperclass()), Stream.of(type.getInterfaces()))
                                    .anyMatch(this::get));
        }
    };

    private Annotations() {}

    private static boolean mayDeclare(Class<?> type) {
        try {
            return Stream.<AnnotatedElement>concat(Stream.of(type), Stream.of(ReflectionUtils.getDeclaredMethods(type)))
                    .anyMatch(element -> MergedAnnotations.from(element).isPresent(RateLimited.class));
        } catch (IllegalStateException namesMissingClasses) {
            return true;
        }
    }

    static boolean mayBeOn(Class<?> beanType) {
        return IN_HIERARCHY.get(beanType);
    }

    /**
     * The annotations of the type, and then those of the method. In a class hierarchy, the nearest declaration of each
     * kind wins.
     */
    public static List<MergedAnnotation<RateLimited>> on(Method method, Class<?> beanType) {
        if (!AnnotationUtils.isCandidateClass(beanType, RateLimited.class)
                || ReflectionUtils.isObjectMethod(method)
                || !(IN_HIERARCHY.get(beanType) || IN_HIERARCHY.get(method.getDeclaringClass()))) {
            return List.of();
        }
        Method specific = AopUtils.getMostSpecificMethod(method, beanType);
        boolean coveredByType = Modifier.isPublic(specific.getModifiers())
                && !Modifier.isStatic(specific.getModifiers())
                // A generated service has this final method, which is no call.
                && !specific.getReturnType().getName().equals("io.grpc.ServerServiceDefinition");
        return Stream.concat(coveredByType ? nearest(beanType) : Stream.empty(), nearest(specific))
                .toList();
    }

    private static Stream<MergedAnnotation<RateLimited>> nearest(AnnotatedElement element) {
        return MergedAnnotations.from(element, MergedAnnotations.SearchStrategy.TYPE_HIERARCHY).stream(
                        RateLimited.class)
                .filter(MergedAnnotationPredicates.firstRunOf(MergedAnnotation::getAggregateIndex));
    }
}
