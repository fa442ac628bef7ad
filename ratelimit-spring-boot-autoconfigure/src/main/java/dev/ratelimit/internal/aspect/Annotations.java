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

    private Annotations() {}

    /** Those of the type, then those of the method. In a hierarchy the nearest of each wins. */
    public static List<MergedAnnotation<RateLimited>> on(Method method, Class<?> beanType) {
        if (!AnnotationUtils.isCandidateClass(beanType, RateLimited.class) || ReflectionUtils.isObjectMethod(method)) {
            return List.of();
        }
        Method specific = AopUtils.getMostSpecificMethod(method, beanType);
        boolean coveredByType =
                Modifier.isPublic(specific.getModifiers()) && !Modifier.isStatic(specific.getModifiers());
        return Stream.concat(coveredByType ? nearest(beanType) : Stream.empty(), nearest(specific))
                .toList();
    }

    private static Stream<MergedAnnotation<RateLimited>> nearest(AnnotatedElement element) {
        return MergedAnnotations.from(element, MergedAnnotations.SearchStrategy.TYPE_HIERARCHY).stream(
                        RateLimited.class)
                .filter(MergedAnnotationPredicates.firstRunOf(MergedAnnotation::getAggregateIndex));
    }
}
