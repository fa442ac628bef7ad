package dev.ratelimit.web;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Arrivals;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.Waits;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.io.OutputStream;
import java.net.Socket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.core.task.SimpleAsyncTaskExecutor;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.context.request.async.WebAsyncTask;
import org.springframework.web.servlet.AsyncHandlerInterceptor;
import org.springframework.web.servlet.config.annotation.AsyncSupportConfigurer;
import org.springframework.web.servlet.config.annotation.InterceptorRegistry;
import org.springframework.web.servlet.config.annotation.WebMvcConfigurer;
import org.springframework.web.servlet.mvc.method.annotation.ResponseBodyEmitter;
import org.springframework.web.servlet.mvc.method.annotation.SseEmitter;
import org.springframework.web.servlet.mvc.method.annotation.StreamingResponseBody;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** A slot is held for as long as its work runs, and no longer, whenever its request ends. Each path is its own caller. */
@Tag("tools")
class SlotLifetimeTest {
    private static final Map<String, Job> JOBS = new ConcurrentHashMap<>();
    private static final Executor THREADS = new SimpleAsyncTaskExecutor();

    /** Work that ignores interrupts, and ends when the test says so. */
    private static final class Job {
        final CompletableFuture<Boolean> began = new CompletableFuture<>();
        final CompletableFuture<String> result = new CompletableFuture<>();

        String run() {
            began.complete(true);
            return result.join();
        }

        /** Writes until that fails, and then works on. */
        String runAfterWriting(OutputStream out) {
            try {
                while (!result.isDone()) {
                    out.write(new byte[8192]);
                    out.flush();
                }
            } catch (IOException hungUp) {
                return run();
            }
            return "done";
        }
    }

    private static Job job(String caller) {
        return JOBS.computeIfAbsent(caller, key -> new Job());
    }

    static class FutureWork {
        @GetMapping("/supplied")
        public CompletableFuture<String> supplied(@RequestHeader("K") String caller) {
            return CompletableFuture.supplyAsync(job(caller)::run, THREADS);
        }

        @GetMapping("/supplied-body")
        public ResponseEntity<CompletableFuture<String>> suppliedBody(@RequestHeader("K") String caller) {
            return ResponseEntity.ok(supplied(caller));
        }
    }

    static class MvcWork extends FutureWork {
        // An application keeps its emitters, so no garbage collection comes to the rescue.
        private final Map<String, ResponseBodyEmitter> emitters = new ConcurrentHashMap<>();

        @GetMapping("/quick")
        public String quick() {
            return "done";
        }

        @GetMapping("/callable")
        public Callable<String> callable(@RequestHeader("K") String caller) {
            return job(caller)::run;
        }

        @GetMapping("/task")
        public WebAsyncTask<String> task(@RequestHeader("K") String caller) {
            return new WebAsyncTask<>(job(caller)::run);
        }

        @GetMapping("/stream")
        public StreamingResponseBody stream(@RequestHeader("K") String caller) {
            return out -> job(caller).run();
        }

        @GetMapping("/entity")
        public ResponseEntity<StreamingResponseBody> entity(@RequestHeader("K") String caller) {
            return ResponseEntity.ok(out -> job(caller).run());
        }

        @GetMapping("/writing/callable")
        public Callable<String> writingCallable(@RequestHeader("K") String caller, HttpServletResponse response) {
            return () -> job(caller).runAfterWriting(response.getOutputStream());
        }

        @GetMapping("/writing/task")
        public WebAsyncTask<String> writingTask(@RequestHeader("K") String caller, HttpServletResponse response) {
            return new WebAsyncTask<>(() -> job(caller).runAfterWriting(response.getOutputStream()));
        }

        @GetMapping("/writing/stream")
        public StreamingResponseBody writingStream(@RequestHeader("K") String caller) {
            return out -> job(caller).runAfterWriting(out);
        }

        @GetMapping("/events")
        public SseEmitter events(@RequestHeader("K") String caller) {
            return ticking(caller, new SseEmitter(0L));
        }

        @GetMapping("/emitter")
        public ResponseBodyEmitter emitter(@RequestHeader("K") String caller) {
            return ticking(caller, new ResponseBodyEmitter(0L));
        }

        /** Stops when a send fails, and leaves the rest to the container, as Spring's manual advises. */
        private <T extends ResponseBodyEmitter> T ticking(String caller, T emitter) {
            emitters.put(caller, emitter);
            Job job = job(caller);
            THREADS.execute(() -> {
                try {
                    while (!job.result.isDone()) {
                        emitter.send("tick");
                        Waits.sleep(Duration.ofMillis(20));
                    }
                } catch (IOException | IllegalStateException hungUp) {
                    job.result.complete("stopped");
                }
            });
            return emitter;
        }
    }

    @RestController
    @RequestMapping("/filtered")
    static class FilteredMvc extends MvcWork {}

    @RestController
    @RequestMapping("/annotated")
    @RateLimited("annotated")
    static class AnnotatedMvc extends MvcWork {}

    /** A timeout counts from the end of the dispatch. Holding that back keeps it from cancelling work that has yet to begin. */
    static class ShortTimeout implements WebMvcConfigurer, AsyncHandlerInterceptor {
        @Override
        public void configureAsyncSupport(AsyncSupportConfigurer configurer) {
            configurer.setDefaultTimeout(500);
        }

        @Override
        public void addInterceptors(InterceptorRegistry registry) {
            registry.addInterceptor(this);
        }

        @Override
        public void afterConcurrentHandlingStarted(
                HttpServletRequest request, HttpServletResponse response, Object handler) {
            awaitBeginning(requireNonNull(request.getHeader("K")));
        }
    }

    static class WebFluxWork extends FutureWork {
        @GetMapping("/quick")
        public Mono<String> quick() {
            return Mono.just("done");
        }

        @GetMapping("/constant/flux")
        public ResponseEntity<Flux<String>> constantFlux() {
            return ResponseEntity.ok(Flux.just("done"));
        }

        @GetMapping("/constant/mono")
        public ResponseEntity<Mono<String>> constantMono() {
            return ResponseEntity.ok(Mono.fromCallable(() -> "done"));
        }

        @GetMapping("/plain")
        public String plain(@RequestHeader("K") String caller) {
            return job(caller).run();
        }

        @GetMapping("/flux")
        public ResponseEntity<Flux<String>> flux(@RequestHeader("K") String caller) {
            return ResponseEntity.ok(Flux.just(job(caller).run()).hide());
        }

        @GetMapping("/mono")
        public ResponseEntity<Mono<String>> mono(@RequestHeader("K") String caller) {
            return ResponseEntity.ok(Mono.just(job(caller).run()).hide());
        }

        @GetMapping("/future")
        public CompletableFuture<ResponseEntity<Flux<String>>> future(@RequestHeader("K") String caller) {
            return CompletableFuture.completedFuture(
                    ResponseEntity.ok(Flux.just(job(caller).run()).hide()));
        }
    }

    @RestController
    @RequestMapping("/filtered")
    static class FilteredWebFlux extends WebFluxWork {}

    @RestController
    @RequestMapping("/annotated")
    @RateLimited("annotated")
    static class AnnotatedWebFlux extends WebFluxWork {}

    @AfterEach
    void forgetJobs() {
        endJobs();
        JOBS.clear();
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "JETTY"})
    void workThatRunsPastItsTimeoutKeepsItsSlot(Server server) throws IOException {
        List<String> paths = underBoth("/callable", "/task", "/stream", "/entity", "/supplied", "/supplied-body");
        try (Node node = application(server).with(ShortTimeout.class).web()) {
            for (Socket client : open(node, paths)) {
                try (client) {
                    assertThat(Http.statusOn(client)).isEqualTo(503);
                }
            }
            assertHeldUntilTheWorkEnds(node, paths);
            assertThat(underBoth("/supplied", "/supplied-body"))
                    .extracting(path -> node.get(path, "K", path).body())
                    .containsOnly("done");
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "JETTY"})
    void workThatRunsPastAHangUpKeepsItsSlot(Server server) throws IOException {
        List<String> paths = underBoth("/writing/callable", "/writing/task", "/writing/stream");
        try (Node node = application(server).web()) {
            for (Socket client : open(node, paths)) {
                assertThat(Http.statusOn(client)).isEqualTo(200);
                Http.hangUp(client);
            }
            paths.forEach(SlotLifetimeTest::awaitBeginning);
            assertHeldUntilTheWorkEnds(node, paths);
        }
    }

    @Test
    void anAnnotatedWebFluxHandlerThatBlocksPastAHangUpKeepsItsSlot() throws IOException {
        List<String> paths = List.of("/annotated/plain", "/annotated/flux");
        try (Node node = application(Server.NETTY).web()) {
            hangUpOnWebFlux(node, paths);
            assertHeldUntilTheWorkEnds(node, paths);
        }
    }

    @Test
    void aFuturesTaskThatRunsPastAHangUpKeepsItsSlot() throws IOException {
        List<String> paths = underBoth("/supplied", "/supplied-body");
        try (Node node = application(Server.NETTY).web()) {
            hangUpOnWebFlux(node, paths);
            assertHeldUntilTheWorkEnds(node, paths);
            assertThat(paths)
                    .extracting(path -> node.get(path, "K", path).body())
                    .containsOnly("done");
            assertFreed(node, paths);
        }
    }

    @Test
    void aHandlerThatBlocksOnTheApplicationsExecutorPastAHangUpKeepsItsSlot() throws IOException {
        List<String> paths = underBoth("/plain", "/flux");
        try (Node node = application(Server.NETTY).with(BlockingExecution.class).web()) {
            hangUpOnWebFlux(node, paths);
            assertHeldUntilTheWorkEnds(node, paths);
        }
    }

    @Test
    void aStreamThatIsReturnedAfterItsClientLeftHoldsNoSlot() throws IOException {
        List<String> paths = List.of("/annotated/flux", "/annotated/mono", "/annotated/future");
        try (Node node = application(Server.NETTY).web()) {
            hangUpOnWebFlux(node, paths);
            endJobs();
            assertFreed(node, paths);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "JETTY"})
    void anEmitterWithNoTimeoutFreesItsSlotWhenItsClientLeaves(Server server) throws IOException {
        List<String> paths = underBoth("/events", "/emitter");
        try (Node node = application(server).web()) {
            List<Socket> clients = open(node, paths);
            assertThat(clients).extracting(Http::statusOn).containsOnly(200);
            assertThat(paths).allMatch(path -> !isFree(node, path));

            clients.forEach(Http::hangUp);
            Waits.until(
                    "a send has failed",
                    () -> paths.stream().allMatch(path -> job(path).result.isDone()));
            assertFreed(node, paths);
        }
    }

    /** Reactor makes such a stream a {@code Callable} too. */
    @Test
    void aResponseWhoseStreamHasOneValueIsServedAndFreesItsSlot() {
        List<String> paths = underBoth("/constant/flux", "/constant/mono");
        try (Node node = application(Server.NETTY).web()) {
            assertThat(paths)
                    .extracting(path -> node.get(path, "K", path))
                    .extracting(reply -> reply.status() + " " + reply.body())
                    .containsOnly("200 done");
            assertFreed(node, paths);
        }
    }

    private static NodeBuilder application(Server server) {
        NodeBuilder builder = StoreKind.MEMORY
                .withRules("""
                        filtered: {match: /filtered/**, key: "header:K", limit: 1 concurrent}
                        annotated: {key: "header:K", limit: 1 concurrent}
                        """)
                .on(server)
                .set("spring.task.execution.pool.core-size=20", "spring.mvc.async.request-timeout=5m");
        return server == Server.NETTY
                ? builder.with(FilteredWebFlux.class, AnnotatedWebFlux.class, Arrivals.on(server))
                : builder.with(FilteredMvc.class, AnnotatedMvc.class);
    }

    private static List<String> underBoth(String... paths) {
        return Stream.of(paths)
                .flatMap(path -> Stream.of("/filtered" + path, "/annotated" + path))
                .toList();
    }

    private static List<Socket> open(Node node, List<String> paths) throws IOException {
        List<Socket> clients = new ArrayList<>();
        for (String path : paths) {
            clients.add(node.open(path, "K: " + path));
        }
        return clients;
    }

    private static void hangUpOnWebFlux(Node node, List<String> paths) throws IOException {
        List<Socket> clients = open(node, paths);
        paths.forEach(SlotLifetimeTest::awaitBeginning);
        clients.forEach(Http::hangUp);
        node.bean(Arrivals.class).awaitHangUps(paths.size());
    }

    private static void awaitBeginning(String path) {
        Waits.until("the work of " + path + " has begun", job(path).began::isDone);
    }

    private static void endJobs() {
        JOBS.values().forEach(job -> job.result.complete("done"));
    }

    private static String ruleOf(String path) {
        return path.substring(1, path.indexOf('/', 1));
    }

    private static boolean isFree(Node node, String path) {
        return node.left(ruleOf(path), "header:k=" + path).get(0) == 1;
    }

    private static int statusOfAnother(Node node, String path) {
        return node.get("/" + ruleOf(path) + "/quick", "K", path).status();
    }

    private static void assertHeldUntilTheWorkEnds(Node node, List<String> paths) {
        // Time for a wrong release to land. A right one can't come, however long this takes.
        Waits.sleep(Duration.ofMillis(300));
        List<String> freedEarly = paths.stream()
                .filter(path -> statusOfAnother(node, path) != 429)
                .toList();
        endJobs();
        assertThat(freedEarly).as("slots that were freed while their work ran").isEmpty();
        assertFreed(node, paths);
    }

    /** A slot that was merely forgotten would lapse after at least ten seconds. */
    private static void assertFreed(Node node, List<String> paths) {
        await().pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(50))
                .atMost(Duration.ofSeconds(9))
                .untilAsserted(() -> assertThat(paths)
                        .filteredOn(path -> !isFree(node, path))
                        .as("slots that outlive their work")
                        .isEmpty());
        assertThat(paths).extracting(path -> statusOfAnother(node, path)).containsOnly(200);
    }
}
