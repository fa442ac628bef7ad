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
    private static final JavaClasses CLASSES = new ClassFileImporter().importPath("target/classes");

    @ParameterizedTest
    @CsvSource({
        "rule,rule",
        "store,rule",
        "memory,rule store",
        "redis,rule store",
        "failure,rule store",
        "local,rule store",
        "region,rule store",
        "engine,rule store",
        "servlet,rule store engine",
        "aspect,rule store engine",
        "actuate,rule store engine"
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

    @Test
    void theApiImportsNoInternals() {
        noClasses()
                .that()
                .resideInAnyPackage("dev.ratelimit", "dev.ratelimit.web", "dev.ratelimit.client")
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
                        "Decision",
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
