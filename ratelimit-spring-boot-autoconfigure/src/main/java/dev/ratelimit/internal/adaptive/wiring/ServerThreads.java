package dev.ratelimit.internal.adaptive.wiring;

import io.netty.util.internal.ThreadExecutorMap;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.BeanWrapper;
import org.springframework.beans.BeanWrapperImpl;
import org.springframework.boot.context.event.ApplicationStartedEvent;
import org.springframework.context.ApplicationListener;
import org.springframework.util.ClassUtils;

/** Gives what the current request had to wait for before any filter saw it: its event loop, or the server's thread pool. */
final class ServerThreads implements Supplier<@Nullable Executor>, ApplicationListener<ApplicationStartedEvent> {
    private static final boolean NETTY =
            ClassUtils.isPresent("reactor.netty.http.server.HttpServer", ServerThreads.class.getClassLoader());

    private volatile @Nullable Executor pool;

    /** By property, because the servers' classes are in different packages in Boot 3 and 4. */
    @Override
    public void onApplicationEvent(ApplicationStartedEvent event) {
        BeanWrapper context = new BeanWrapperImpl(event.getApplicationContext());
        Stream.of("webServer.tomcat.connector.protocolHandler.executor", "webServer.server.threadPool")
                .filter(context::isReadableProperty)
                .forEach(path -> pool = (Executor) context.getPropertyValue(path));
    }

    @Override
    public @Nullable Executor get() {
        return pool == null && NETTY ? ThreadExecutorMap.currentExecutor() : pool;
    }
}
