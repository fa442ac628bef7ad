package dev.ratelimit.internal.aspect;

import java.lang.reflect.Method;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.aot.hint.BindingReflectionHintsRegistrar;
import org.springframework.aot.hint.ExecutableMode;
import org.springframework.aot.hint.MemberCategory;
import org.springframework.aot.hint.RuntimeHints;
import org.springframework.beans.factory.aot.BeanRegistrationAotContribution;
import org.springframework.beans.factory.aot.BeanRegistrationAotProcessor;
import org.springframework.beans.factory.support.RegisteredBean;
import org.springframework.core.ResolvableType;
import org.springframework.core.annotation.MergedAnnotation;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** Gives a native image what an application's annotations reach by name: the types that SpEL reads, and fallbacks. */
public final class AnnotationHints implements BeanRegistrationAotProcessor {
    @Override
    public @Nullable BeanRegistrationAotContribution processAheadOfTime(RegisteredBean bean) {
        Class<?> type = ClassUtils.getUserClass(bean.getBeanClass());
        return !Annotations.mayBeOn(type) ? null : (generation, code) -> register(type, generation.getRuntimeHints());
    }

    private static void register(Class<?> beanType, RuntimeHints hints) {
        for (Method method :
                ReflectionUtils.getUniqueDeclaredMethods(beanType, ReflectionUtils.USER_DECLARED_METHODS)) {
            Annotations.on(method, beanType).stream()
                    .map(MergedAnnotation::synthesize)
                    .forEach(limit -> {
                        if (Stream.concat(Stream.of(limit.key()), Stream.of(limit.cost()))
                                        .anyMatch(text -> text.contains("#"))
                                || !limit.settle().isEmpty()) {
                            IntStream.range(0, method.getParameterCount())
                                    .forEach(i ->
                                            readBySpel(ResolvableType.forMethodParameter(method, i, beanType), hints));
                        }
                        if (!limit.settle().isEmpty()) {
                            readBySpel(ResolvableType.forMethodReturnType(method, beanType), hints);
                            if (ClassUtils.isPresent(
                                    "org.springframework.web.servlet.DispatcherServlet", beanType.getClassLoader())) {
                                MvcResults.prepareProxies(hints);
                            }
                        }
                        ReflectionUtils.doWithMethods(
                                beanType,
                                fallback -> hints.reflection().registerMethod(fallback, ExecutableMode.INVOKE),
                                other -> other.getName().equals(limit.fallback()));
                    });
        }
    }

    private static void readBySpel(ResolvableType type, RuntimeHints hints) {
        new BindingReflectionHintsRegistrar().registerReflectionHints(hints.reflection(), type.getType());
        Stream.concat(Stream.of(type), Stream.of(type.getGenerics()))
                .forEach(each -> hints.reflection().registerType(each.toClass(), MemberCategory.INVOKE_PUBLIC_METHODS));
    }
}
