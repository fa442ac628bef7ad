package dev.ratelimit.internal.login;

import dev.ratelimit.internal.rule.InvalidSettingException;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentSkipListSet;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.aop.support.NameMatchMethodPointcutAdvisor;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.core.NativeDetector;
import org.springframework.security.authentication.AuthenticationManager;
import org.springframework.security.authentication.ReactiveAuthenticationManager;
import org.springframework.security.authentication.UsernamePasswordAuthenticationToken;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;
import org.springframework.util.function.SingletonSupplier;

/**
 * Puts the login guard in front of every authentication manager that is a bean, or that Spring Security builds. Its events
 * would not do: they come too late to stop a guess, and the reactive managers publish none.
 */
public record GuardedManagers(ConfigurableListableBeanFactory beans, Supplier<LoginGuard> guard, Set<String> unguarded)
        implements BeanPostProcessor, SmartInitializingSingleton {

    /** WebFlux's default manager is no bean, and is shown to this one alone. */
    private static final String REACTIVE_POST_PROCESSOR = "reactiveAuthenticationManagerPostProcessor";

    /** The guard is looked up at the first login, because post-processors are created before ordinary beans. */
    public GuardedManagers(ConfigurableListableBeanFactory beans) {
        this(beans, SingletonSupplier.of(() -> beans.getBean(LoginGuard.class)), new ConcurrentSkipListSet<>());
    }

    @Override
    public void afterSingletonsInstantiated() {
        if (!unguarded.isEmpty() && guard.get().hasRules()) {
            throw new InvalidSettingException(
                    "The login rule can't count the passwords that the beans " + unguarded
                            + " check, since no proxy can extend their class.",
                    "Declare each with a @Bean method whose return type is AuthenticationManager or ReactiveAuthenticationManager.");
        }
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        if (name.equals(REACTIVE_POST_PROCESSOR)) {
            return proxy(bean, false, "postProcess", call -> {
                Object manager = call.proceed();
                return manager == null ? null : proxy(manager, false, "authenticate", this::authenticate);
            });
        }
        if (!(bean instanceof AuthenticationManager || bean instanceof ReactiveAuthenticationManager)) {
            return bean;
        }
        // Spring Security's builders, and whoever injects the bean by its class, need a proxy of that class.
        Class<?> type = bean.getClass();
        if (canBeSubclassed(type) && !NativeDetector.inNativeImage()) {
            return proxy(bean, true, "authenticate", this::authenticate);
        }
        if (ClassUtils.isLambdaClass(type) || isDeclaredAsInterface(name)) {
            return proxy(bean, false, "authenticate", this::authenticate);
        }
        if (beans.containsBeanDefinition(name)) {
            unguarded.add(name);
        }
        return bean;
    }

    /** A subclass proxy has none of its target's state, which a final method or a visible field would then read. */
    private static boolean canBeSubclassed(Class<?> type) {
        Stream<Member> methods = Stream.<Member>of(ReflectionUtils.getAllDeclaredMethods(type))
                .filter(method ->
                        Modifier.isFinal(method.getModifiers()) && method.getDeclaringClass() != Object.class);
        List<Member> fields = new ArrayList<>();
        ReflectionUtils.doWithFields(type, fields::add);
        return !Modifier.isFinal(type.getModifiers())
                && Stream.concat(methods, fields.stream())
                        .allMatch(member ->
                                (member.getModifiers() & (Modifier.PRIVATE | Modifier.PROTECTED | Modifier.STATIC))
                                        != 0);
    }

    private boolean isDeclaredAsInterface(String name) {
        Method factory = beans.containsBeanDefinition(name)
                        && beans.getMergedBeanDefinition(name) instanceof RootBeanDefinition root
                ? root.getResolvedFactoryMethod()
                : null;
        return factory != null && factory.getReturnType().isInterface();
    }

    private static Object proxy(Object target, boolean keepsClass, String method, MethodInterceptor advice) {
        NameMatchMethodPointcutAdvisor advisor = new NameMatchMethodPointcutAdvisor(advice);
        advisor.setMappedName(method);
        ProxyFactory factory = new ProxyFactory(target);
        factory.setProxyTargetClass(keepsClass);
        factory.addAdvisor(advisor);
        return factory.getProxy(target.getClass().getClassLoader());
    }

    private @Nullable Object authenticate(MethodInvocation call) throws Throwable {
        Object[] arguments = call.getArguments();
        if (arguments.length != 1 || !(arguments[0] instanceof UsernamePasswordAuthenticationToken login)) {
            return call.proceed();
        }
        Guess guess = new Guess(
                Objects.requireNonNullElse(login.getName(), ""),
                login.getCredentials(),
                Objects.requireNonNull(call.getThis()));
        return call.getThis() instanceof ReactiveAuthenticationManager
                ? ReactiveChecks.check(guard.get(), guess, (ProxyMethodInvocation) call)
                : guard.get().check(guess, call);
    }
}
