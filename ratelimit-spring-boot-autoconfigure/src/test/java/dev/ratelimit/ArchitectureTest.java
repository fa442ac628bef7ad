package dev.ratelimit;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ArchitectureTest {
    private static final String INTERNAL = "dev.ratelimit.internal.";
    private static final JavaClasses CLASSES = new ClassFileImporter()
            .importPaths(
                    "../ratelimit-core/target/classes",
                    "../ratelimit-redis/target/classes",
                    "../ratelimit-postgres/target/classes",
                    "target/classes");

    @ParameterizedTest
    @CsvSource({
        "rule,rule",
        "time,rule",
        "format,format",
        "store,rule caller",
        "background,caller store",
        "algorithm,rule caller store",
        "memory,rule time caller store algorithm",
        "redis.script,rule time caller store algorithm",
        "redis.transport,rule time caller store background failure batch redis.script",
        "redis,rule format caller store background failure batch shared redis.script redis.transport",
        "postgres,rule time caller store algorithm background failure batch shared",
        "failure,rule time caller store background algorithm memory",
        "adaptive,rule time caller store rulebook config",
        "batch,rule caller store background failure",
        "shared,rule time format caller store background failure",
        "config,rule caller",
        "lease,rule time caller store background shared rulebook config",
        "fairness,rule store algorithm caller rulebook config",
        "region,rule time format caller store algorithm background rulebook config",
        "caller,rule format",
        "rulebook,rule time format store background caller",
        "engine,rule time format caller store background",
        "account,rule caller store engine",
        "origin,rule store background caller account",
        "http,rule store algorithm caller rulebook engine account origin",
        "billing,rule time format store algorithm background failure caller rulebook config",
        "billing.postgres,billing postgres",
        "api,rule time format store caller rulebook engine account origin",
        "aspect,rule store background caller rulebook account origin http",
        "webflux,rule store caller rulebook account origin http aspect",
        "gateway,rule rulebook servlet webflux",
        "protocol,rule store caller rulebook account origin http",
        "login,rule store caller rulebook config account origin http",
        "grpc,rule caller account origin http protocol",
        "graphql,rule store caller account origin http api",
        "stomp,rule caller account origin http protocol",
        "queue,aspect",
        "kafka,aspect queue",
        "servlet,rule store background caller rulebook account origin http aspect",
        "insight,rule time format store background caller algorithm",
        "changes,rule time format store background caller rulebook",
        "actuate,config settings changes rule time format store background caller rulebook engine adaptive billing insight region"
    })
    void aLayerImportsOnlyThoseBelowIt(String layer, String below) {
        String[] allowed = Stream.of((layer + " " + below).split(" "))
                .map(name -> INTERNAL + name)
                .toArray(String[]::new);
        noClasses()
                .that()
                .resideInAPackage(INTERNAL + layer)
                .should()
                .dependOnClassesThat(
                        JavaClass.Predicates.resideInAnyPackage(INTERNAL + ".", "dev.ratelimit.autoconfigure")
                                .and(JavaClass.Predicates.resideOutsideOfPackages(allowed)))
                .check(CLASSES);
    }

    /** Beside the auto-configuration, only the packages that are listed with a feature may name it. */
    @ParameterizedTest
    @CsvSource({
        "fairness,''",
        "lease,''",
        "login,''",
        "adaptive,actuate",
        "region,actuate",
        "insight,actuate stores",
        "billing,actuate stores audit"
    })
    void nothingElseDependsOnAFeature(String feature, String users) {
        String[] allowed = Stream.of((feature + ".. " + users).split(" "))
                .map(name -> INTERNAL + name)
                .toArray(String[]::new);
        noClasses()
                .that()
                .resideInAPackage(INTERNAL + ".")
                .and()
                .resideOutsideOfPackages(allowed)
                // It lists every feature's settings, for an IDE to complete.
                .and()
                .doNotHaveSimpleName("RuleProperties")
                .should()
                .dependOnClassesThat()
                .resideInAPackage(INTERNAL + feature + "..")
                .check(CLASSES);
    }

    @Test
    void onlyBillingAndItsEndpointUseItsPublicTypes() {
        noClasses()
                .that()
                .resideInAPackage(INTERNAL + ".")
                .and()
                .resideOutsideOfPackages(INTERNAL + "billing..", INTERNAL + "audit", INTERNAL + "actuate")
                .should()
                .dependOnClassesThat()
                .belongToAnyOf(Billing.class, Statement.class, Grant.class, AnchorResolver.class)
                .check(CLASSES);
    }

    @Test
    void nothingDependsOnTheAutoConfiguration() {
        noClasses()
                .that()
                .resideInAPackage(INTERNAL + ".")
                .should()
                .dependOnClassesThat()
                .resideInAPackage("dev.ratelimit.autoconfigure")
                .check(CLASSES);
    }

    @Test
    void onlyTheServletAdapterKnowsServlets() {
        noClasses()
                .that()
                .resideInAPackage(INTERNAL + ".")
                .and()
                .resideOutsideOfPackages(INTERNAL + "servlet", INTERNAL + "gateway")
                .should()
                .dependOnClassesThat()
                .resideInAPackage("jakarta.servlet..")
                .check(CLASSES);
    }

    @Test
    void onlyEntrancesKeepAnythingOnAThread() {
        noClasses()
                .that()
                .resideOutsideOfPackages(INTERNAL + "origin", INTERNAL + "aspect")
                .should()
                .dependOnClassesThat()
                .areAssignableTo(ThreadLocal.class)
                .check(CLASSES);
    }

    @Test
    void theApiImportsNoInternals() {
        noClasses()
                .that()
                .resideInAnyPackage("dev.ratelimit", "dev.ratelimit.web", "dev.ratelimit.client")
                // Not public, and the one seam through which outgoing calls share a pause.
                .and()
                .doNotHaveFullyQualifiedName("dev.ratelimit.client.Pacing")
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage(INTERNAL + ".", "dev.ratelimit.autoconfigure")
                .check(CLASSES);
    }

    @Test
    void onlyThePromisedTypesArePublic() {
        assertThat(CLASSES.stream()
                        .filter(type -> !type.getName().startsWith(INTERNAL)
                                && type.getModifiers().contains(JavaModifier.PUBLIC))
                        .map(type -> type.getName().substring("dev.ratelimit.".length())))
                .containsExactlyInAnyOrder(
                        "RateLimited",
                        "RateLimited$List",
                        "RateLimiter",
                        "RateLimitAdmin",
                        "Billing",
                        "PrincipalKeyResolver",
                        "Statement",
                        "Grant",
                        "AnchorResolver",
                        "Attempt",
                        "Decision",
                        "Decision$Reason",
                        "RateLimitEvent",
                        "RateLimitEvent$Type",
                        "web.ReactiveKeyResolver",
                        "web.ReactiveRejectionHandler",
                        "client.RateLimitExchangeFilter",
                        "Quota",
                        "RateLimitExceededException",
                        "LimitResolver",
                        "LimitResolver$Request",
                        "web.KeyResolver",
                        "web.RejectionHandler",
                        "client.RateLimitInterceptor",
                        "autoconfigure.RateLimitAutoConfiguration");
    }
}
