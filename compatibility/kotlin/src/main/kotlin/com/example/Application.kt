package com.example

import dev.ratelimit.Decision
import dev.ratelimit.RateLimited
import dev.ratelimit.RateLimiter
import dev.ratelimit.client.RateLimitExchangeFilter
import java.net.URI
import java.net.http.HttpClient
import java.net.http.HttpRequest
import java.net.http.HttpResponse
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.asFlow
import kotlinx.coroutines.flow.flow
import kotlinx.coroutines.flow.toList
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withTimeout
import org.springframework.boot.autoconfigure.SpringBootApplication
import org.springframework.boot.runApplication
import org.springframework.context.annotation.Bean
import org.springframework.stereotype.Service
import org.springframework.web.bind.annotation.CrossOrigin
import org.springframework.web.bind.annotation.GetMapping
import org.springframework.web.bind.annotation.RestController
import org.springframework.web.reactive.function.client.WebClient
import org.springframework.web.server.WebFilter

/** Runs on WebFlux or Spring MVC, checks itself over HTTP, and ends. */
@SpringBootApplication
class Application {
    @Bean
    fun login() = WebFilter { exchange, chain -> chain.filter(exchange) }
}

@Service
class Model {
    @RateLimited(value = "calls", fallback = "cached")
    suspend fun answer(question: String): String {
        delay(1)
        return "fresh $question"
    }

    suspend fun cached(question: String, refusal: Decision): String {
        delay(1)
        return "cached $question ${refusal.reason}"
    }

    @RateLimited(value = "tokens", key = ["#key"])
    suspend fun hang(key: String, began: CompletableDeferred<Unit>) {
        began.complete(Unit)
        awaitCancellation()
    }

    @RateLimited(value = "tokens", key = ["#key"], cost = "50", settle = "#result")
    suspend fun later(key: String): Flow<Int> = (1..5).asFlow()
}

@RestController
@CrossOrigin
class Routes(private val model: Model) {
    @GetMapping("/address")
    fun address() = "ok"

    @GetMapping("/plain")
    @RateLimited("calls")
    fun plain() = "ok"

    @GetMapping("/suspend")
    @RateLimited("calls")
    suspend fun suspending(): String {
        delay(1)
        return "ok"
    }

    @GetMapping("/nested")
    @RateLimited(limit = ["100/s"])
    suspend fun nested(): String {
        delay(1)
        return model.answer("a")
    }

    @GetMapping("/nested-flow", produces = ["text/event-stream"])
    @RateLimited(limit = ["100/s"])
    fun nestedFlow(): Flow<String> = flow {
        delay(1)
        emit(model.answer("a"))
    }

    @GetMapping("/flow", produces = ["text/event-stream"])
    @RateLimited(value = "tokens", cost = "50", settle = "#result")
    fun flow(): Flow<Int> = (1..20).asFlow()
}

private fun expect(expected: Any, actual: Any?) = check(expected == actual) { "Expected $expected, but got $actual" }

fun main(arguments: Array<String>) = runApplication<Application>(*arguments).use { context ->
    val base = "http://127.0.0.1:${context.environment.getProperty("local.server.port")}"
    val client = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build()
    fun get(path: String, vararg headers: String) = client.send(
        HttpRequest.newBuilder(URI.create(base + path)).headers("Origin", "https://app.example", *headers).build(),
        HttpResponse.BodyHandlers.ofString(),
    )
    val limiter = context.getBean(RateLimiter::class.java)
    suspend fun awaitLeft(attempt: dev.ratelimit.Attempt, vararg left: Long) = withTimeout(9_000) {
        while (attempt.peek().quotas.map { it.remaining } != left.toList()) delay(10)
    }

    for (path in listOf("/plain", "/suspend")) {
        expect(listOf(200, 200, 429, 200), listOf("a", "a", "a", "b").map { get(path, "K", path + it).statusCode() })
    }
    expect(listOf("fresh a", "fresh a", "cached a LIMIT", "fresh a"), listOf("a", "a", "a", "b").map { get("/nested", "K", it).body() })
    expect(listOf(true, true, false, true), listOf("c", "c", "c", "d").map { "fresh a" in get("/nested-flow", "K", it).body() })
    val byAddress = listOf("1", "2", "1").map { get("/address?user=a", "X-Forwarded-For", "203.0.113.$it") }
    expect(listOf(200, 200, 429), byAddress.map { it.statusCode() })
    expect("*", byAddress.last().headers().firstValue("Access-Control-Allow-Origin").orElse(null))
    check("\"store\":\"redis\"" in get("/actuator/health").body())
    expect("ok", WebClient.builder().filter(RateLimitExchangeFilter(limiter, "tokens")).build()
        .get().uri("$base/address").retrieve().bodyToMono(String::class.java).block())

    runBlocking {
        check("20" in get("/flow", "K", "a").body())
        awaitLeft(limiter.attempt("tokens").caller("header:K", "a"), 80, 1)

        val model = context.getBean(Model::class.java)
        expect(5, model.later("later").toList().size)
        awaitLeft(limiter.attempt("tokens").key("later"), 95, 1)

        val began = CompletableDeferred<Unit>()
        val job = launch { model.hang("hang", began) }
        began.await()
        awaitLeft(limiter.attempt("tokens").key("hang"), 99, 0)
        job.cancelAndJoin()
        awaitLeft(limiter.attempt("tokens").key("hang"), 99, 1)
    }
    checkTransparency(context.getBean(Relay::class.java), context.getBean(Metered::class.java), limiter)
}
