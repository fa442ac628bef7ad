package dev.ratelimit.web;

import org.springframework.core.task.SimpleAsyncTaskExecutor;
import org.springframework.web.reactive.config.BlockingExecutionConfigurer;
import org.springframework.web.reactive.config.WebFluxConfigurer;

/** Gives each plain WebFlux handler a thread of its own, as Boot does with virtual threads. */
class BlockingExecution implements WebFluxConfigurer {
    static final String THREADS = "application-";

    @Override
    public void configureBlockingExecution(BlockingExecutionConfigurer configurer) {
        configurer.setExecutor(new SimpleAsyncTaskExecutor(THREADS));
    }
}
