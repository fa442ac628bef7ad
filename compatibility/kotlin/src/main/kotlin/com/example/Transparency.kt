package com.example

import dev.ratelimit.RateLimitExceededException
import dev.ratelimit.RateLimited
import dev.ratelimit.RateLimiter
import java.io.IOException
import java.util.concurrent.Executors
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineName
import kotlinx.coroutines.Deferred
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.asCoroutineDispatcher
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.currentCoroutineContext
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.collect
import kotlinx.coroutines.flow.emptyFlow
import kotlinx.coroutines.flow.first
import kotlinx.coroutines.flow.flow
import kotlinx.coroutines.flow.flowOf
import kotlinx.coroutines.flow.flowOn
import kotlinx.coroutines.flow.onEach
import kotlinx.coroutines.flow.retry
import kotlinx.coroutines.flow.single
import kotlinx.coroutines.flow.toList
import kotlinx.coroutines.launch
import kotlinx.coroutines.reactive.asFlow
import kotlinx.coroutines.reactor.ReactorContext
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withContext
import kotlinx.coroutines.withTimeout
import kotlinx.coroutines.withTimeoutOrNull
import kotlinx.coroutines.yield
import org.springframework.http.ResponseEntity
import org.springframework.stereotype.Service
import reactor.core.publisher.Flux
import reactor.util.context.Context

/** Hands back what it is given. A check compares an instance that Spring has proxied with one that it hasn't. */
@Service
class Relay {
    @RateLimited(limit = ["1000/s"])
    fun <T> unfollowed(work: Flow<T>): Flow<T> = work

    @RateLimited(limit = ["100 concurrent"])
    fun <T> followed(work: Flow<T>): Flow<T> = work

    @RateLimited(limit = ["100 concurrent"])
    fun <T> response(work: Flow<T>): ResponseEntity<Flow<T>> = ResponseEntity.ok(work)

    @RateLimited(limit = ["100 concurrent"])
    suspend fun <T> call(work: suspend () -> T): T = work()

    @RateLimited(limit = ["100 concurrent"])
    suspend fun flux(): Flux<Int> = Flux.just(1, 2)

    @RateLimited(limit = ["100 concurrent"])
    fun <T> deferred(work: Deferred<T>): Deferred<T> = work
}

@Service
class Metered {
    @RateLimited(value = "tokens", key = ["#key"], cost = "50", settle = "#result ?: 7")
    fun stream(key: String, work: Flow<Int?>): Flow<Int?> = work

    @RateLimited(value = "tokens", key = ["#key"], cost = "50", settle = "#result ?: 7")
    suspend fun nothing(key: String): Int? = null

    @RateLimited(limit = ["1/day"], fallback = "spare")
    fun <T> scarce(spare: Flow<T>): Flow<T> = emptyFlow()

    fun <T> spare(spare: Flow<T>): Flow<T> = spare

    @RateLimited(limit = ["1/day"], fallback = "none")
    suspend fun rare(): String? = "fresh"

    suspend fun none(): String? = null

    @RateLimited(limit = ["1/day"], fallback = "ready")
    suspend fun later(): Flow<Int> = flowOf(1)

    fun ready(): Flow<Int> = flowOf(2, 3)
}

private val elsewhere = Executors.newSingleThreadExecutor { Thread(it, "elsewhere").apply { isDaemon = true } }.asCoroutineDispatcher()
private val surroundings = elsewhere + CoroutineName("caller") + ReactorContext(Context.of("tenant", "a"))

private suspend fun whereAmI(): List<Any?> {
    delay(1)
    val context = currentCoroutineContext()
    return listOf(Thread.currentThread().name, context[CoroutineName], context[ReactorContext]?.context?.getOrDefault("tenant", ""))
}

/** The failure counts as it is, so a wrapper or a copy differs. */
private suspend fun outcome(work: suspend () -> Any?) = runCatching { withTimeout(9_000) { work() } }.getOrElse { it }

private val broken = IOException("broken")

private val flowChecks = mapOf<String, suspend ((Flow<Any?>) -> Flow<Any?>) -> Any?>(
    "nulls" to { through -> through(flowOf(1, null, 2)).toList() },
    "flowOn inside" to { through -> through(flow { emit(whereAmI()) }.flowOn(surroundings)).single() },
    "flowOn outside" to { through -> through(flow { emit(whereAmI()) }).flowOn(surroundings).single() },
    "the collector's context" to { through -> withContext(surroundings) { through(flow { emit(whereAmI()) }).single() } },
    "a failure" to { through -> buildList { add(outcome { through(flow { emit(1); throw broken }).collect { add(it) } }) } },
    "the collector's failure" to { through -> through(flowOf(1)).collect { throw broken } },
    "no running ahead" to { through ->
        buildList { through(flowOf(1, 2, 3).onEach { add("made $it") }).collect { yield(); add("took $it") } }
    },
    "stopping early" to { through -> buildList { add(through(flowOf(1, 2, 3).onEach { add("made $it") }).first()) } },
    "cancelling waits for the clean-up" to { through ->
        val began = CompletableDeferred<Unit>()
        val cleaned = CompletableDeferred<Unit>()
        val work = flow<Int> {
            try {
                began.complete(Unit)
                awaitCancellation()
            } finally {
                withContext(NonCancellable) { delay(50) }
                cleaned.complete(Unit)
            }
        }
        withContext(elsewhere) { launch { through(work).collect() }.also { began.await() }.cancelAndJoin() }
        cleaned.isCompleted
    },
)

private val otherChecks = mapOf<String, suspend (Relay) -> Any?>(
    "a null result" to { it.call { null } },
    "the caller's context" to { withContext(surroundings) { it.call { whereAmI() } } },
    "a failure" to { it.call { throw broken } },
    "a Flux from a function that suspends" to { it.flux().asFlow().toList() },
    "a Deferred of null" to { it.deferred(CompletableDeferred<Int?>().apply { complete(null) }).await() },
    "cancelling a Deferred" to {
        val work = CompletableDeferred<Int>()
        val result = it.deferred(work)
        delay(500)
        result.cancel()
        withTimeoutOrNull(2_000) { work.join() }
    },
)

/** Checks that the annotation leaves alone what a function does, and still counts it rightly. */
fun checkTransparency(relay: Relay, metered: Metered, limiter: RateLimiter) = runBlocking {
    val faults = mutableListOf<String>()
    suspend fun expect(name: String, expected: Any?, work: suspend () -> Any?) {
        val actual = outcome(work)
        if (actual != expected) faults += "$name: expected $expected, but got $actual"
    }

    metered.scarce(emptyFlow<Int>()).collect()
    val ways = mapOf<String, (Flow<Any?>) -> Flow<Any?>>(
        "unfollowed" to relay::unfollowed,
        "followed" to relay::followed,
        "nested" to { relay.followed(relay.followed(it)) },
        "in a response" to { relay.response(it).body!! },
        "fallback" to metered::scarce,
    )
    for ((name, check) in flowChecks) {
        for ((way, through) in ways) expect("$name, $way", outcome { check { it } }) { check(through) }
    }
    for ((name, check) in otherChecks) expect(name, outcome { check(Relay()) }) { check(relay) }

    expect("a fallback's null", listOf("fresh", null)) { List(2) { metered.rare() } }
    expect("a plain fallback's Flow, inside another", listOf(listOf(1), listOf(2, 3))) {
        relay.followed(flow { repeat(2) { emit(metered.later().toList()) } }).toList()
    }

    suspend fun expectLeft(key: String, tokens: Long, work: suspend (String) -> Any?) = expect(key, listOf(tokens, 1L)) {
        outcome { work(key) }
        fun left() = limiter.attempt("tokens").key(key).peek().quotas.map { it.remaining }
        withTimeoutOrNull(3_000) { while (left() != listOf(tokens, 1L)) delay(10) }
        left()
    }
    expectLeft("settles on null", 93) { metered.nothing(it) }
    expectLeft("settles on no element", 93) { metered.stream(it, emptyFlow()).collect() }
    expectLeft("settles past a null", 98) { metered.stream(it, flowOf(1, null, 2, null)).collect() }
    expectLeft("settles on what was taken", 99) { metered.stream(it, flowOf(1, 2, 3)).first() }
    expectLeft("settles when the collector fails", 99) { metered.stream(it, flowOf(1, 2)).collect { throw broken } }
    expectLeft("frees its slot for a retry", 94) { metered.stream(it, flow { emit(3); throw broken }).retry(1).collect() }
    expect("holds its slot while the collector works", true) {
        val stream = metered.stream("held", flowOf(1))
        var refused = false
        stream.collect { refused = outcome { stream.collect() } is RateLimitExceededException }
        refused
    }
    check(faults.isEmpty()) { faults.joinToString("\n", "\n") }
}
