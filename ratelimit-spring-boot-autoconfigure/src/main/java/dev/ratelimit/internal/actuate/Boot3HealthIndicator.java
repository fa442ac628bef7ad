package dev.ratelimit.internal.actuate;

import java.lang.reflect.InvocationHandler;
import java.util.Map;
import java.util.function.Supplier;
import org.springframework.beans.factory.FactoryBean;
import org.springframework.util.ClassUtils;

/** Boot 3's health types are not there to compile against, so its indicator is a proxy. */
public final class Boot3HealthIndicator implements FactoryBean<Object> {
    public static final String INDICATOR = "org.springframework.boot.actuate.health.HealthIndicator";
    public static final String HEALTH = "org.springframework.boot.actuate.health.Health";

    private final Supplier<RateLimitHealth> health;

    public Boot3HealthIndicator(Supplier<RateLimitHealth> health) {
        this.health = health;
    }

    @Override
    public Class<?> getObjectType() {
        return ClassUtils.resolveClassName(INDICATOR, getClass().getClassLoader());
    }

    @Override
    public Object getObject() {
        RateLimitHealth known = health.get();
        return java.lang.reflect.Proxy.newProxyInstance(
                getClass().getClassLoader(), new Class<?>[] {getObjectType()}, (proxy, method, arguments) -> {
                    if (method.isDefault()) {
                        return InvocationHandler.invokeDefault(proxy, method, arguments);
                    }
                    return method.getName().equals("health") ? build(known) : method.invoke(this, arguments);
                });
    }

    private Object build(RateLimitHealth known) throws ReflectiveOperationException {
        Object builder = ClassUtils.forName(HEALTH, getClass().getClassLoader())
                .getMethod("status", String.class)
                .invoke(null, known.status());
        builder.getClass()
                .getMethod("withDetails", Map.class)
                .invoke(builder, known.store().details());
        return builder.getClass().getMethod("build").invoke(builder);
    }
}
