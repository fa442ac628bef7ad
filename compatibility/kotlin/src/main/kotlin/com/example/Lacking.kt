package com.example

import dev.ratelimit.RateLimited
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.flowOf
import org.springframework.boot.WebApplicationType
import org.springframework.boot.autoconfigure.EnableAutoConfiguration
import org.springframework.boot.builder.SpringApplicationBuilder

@EnableAutoConfiguration
class Bare

open class Suspends {
    @RateLimited("calls")
    open suspend fun work() = 1
}

open class Streams {
    @RateLimited("calls")
    open fun work(): Flow<Int> = flowOf(1)
}

open class HoldsASlot {
    @RateLimited("tokens")
    open fun work(): Flow<Int> = flowOf(1)
}

open class Settles {
    @RateLimited("calls", settle = "2")
    open fun work(): Flow<Int> = flowOf(1)
}

open class Returns {
    @RateLimited("calls")
    open fun work() = 1
}

/** Runs without the dependency that its first argument names, and checks which beans stop start-up. */
fun main(arguments: Array<String>) {
    val lacking = arguments.first()
    val needsBridge = lacking == "kotlinx-coroutines-reactor"
    val stops = mapOf(
        Suspends::class.java to true,
        Streams::class.java to false,
        HoldsASlot::class.java to needsBridge,
        Settles::class.java to needsBridge,
        Returns::class.java to false,
    )
    val faults = stops.mapNotNull { (bean, stop) ->
        val failure = runCatching {
            SpringApplicationBuilder(Bare::class.java, bean).web(WebApplicationType.NONE).run(*arguments).close()
        }.exceptionOrNull()
        val report = failure?.toString().orEmpty()
        val right = if (stop) "${bean.name}.work" in report && lacking in report else failure == null
        if (right) null else "${bean.simpleName} without $lacking: ${failure ?: "it started"}"
    }
    check(faults.isEmpty()) { faults.joinToString("\n", "\n") }
}
