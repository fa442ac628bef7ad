package dev.ratelimit.manual;

import static org.assertj.core.api.Assertions.assertThat;

import com.jayway.jsonpath.JsonPath;
import dev.ratelimit.internal.settings.RuleProperties;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.springframework.boot.context.properties.bind.DataObjectPropertyName;
import org.springframework.boot.env.YamlPropertySourceLoader;
import org.springframework.core.env.EnumerablePropertySource;
import org.springframework.core.io.ByteArrayResource;
import org.springframework.core.io.Resource;
import org.springframework.core.io.support.PathMatchingResourcePatternResolver;
import org.springframework.util.StringUtils;
import org.springframework.web.util.HtmlUtils;

/** Holds the manual to the code. */
class ManualTest {
    private static final Path ROOT = Path.of("..");
    private static final Pattern BLOCK = Pattern.compile("(?ms)(?:<!-- from (\\S+) -->\\s*)?^```(\\w*)\\n(.*?)^```");

    /** {@code source} is the file that it is quoted from. */
    record Example(Path page, @Nullable String source, String language, String text) {}

    private static String read(Path file) {
        try {
            return Files.readString(file);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static List<Path> files(Path folder, String ending) throws IOException {
        try (Stream<Path> all = Files.list(folder)) {
            return all.filter(file -> file.toString().endsWith(ending)).toList();
        }
    }

    private static List<Path> pages() throws IOException {
        return Stream.concat(Stream.of(ROOT.resolve("README.md")), files(ROOT.resolve("docs"), ".md").stream())
                .toList();
    }

    static Stream<Example> examples() throws IOException {
        return pages().stream()
                .flatMap(page -> BLOCK.matcher(read(page))
                        .results()
                        .map(block -> new Example(page, block.group(1), block.group(2), block.group(3))));
    }

    /** The first YAML example after the heading. */
    static String yamlUnder(String page, String heading) {
        String text = read(ROOT.resolve(page));
        return BLOCK.matcher(text.substring(text.indexOf("# " + heading + "\n")))
                .results()
                .filter(block -> block.group(2).equals("yaml"))
                .findFirst()
                .orElseThrow()
                .group(3);
    }

    private static Stream<String> found(String pattern, String text) {
        return Pattern.compile(pattern).matcher(text).results().map(match -> match.group(1));
    }

    @Test
    void everyJavaOrKotlinExampleIsQuotedFromCodeThatIsBuilt() throws IOException {
        assertThat(examples()
                        .filter(example -> example.source() != null
                                || List.of("java", "kotlin").contains(example.language())))
                .isNotEmpty()
                .allSatisfy(example -> {
                    assertThat(example.source()).isNotNull();
                    assertThat(StringUtils.trimAllWhitespace(read(ROOT.resolve(example.source())))
                                    .contains(StringUtils.trimAllWhitespace(example.text())))
                            .isTrue();
                });
    }

    @Test
    void everyPublicTypeHasAnExampleThatCompiles() throws IOException {
        String compiled =
                StringUtils.trimAllWhitespace(read(Path.of("src/test/java/dev/ratelimit/manual/Examples.java")));
        for (String folder : List.of("", "web", "client", "autoconfigure")) {
            String module = folder.isEmpty() ? "ratelimit-core" : "ratelimit-spring-boot-autoconfigure";
            for (Path file : files(ROOT.resolve(Path.of(module, "src/main/java/dev/ratelimit", folder)), ".java")) {
                if (read(file).contains("\npublic ")) {
                    assertThat(found("(?s)<pre>(?:\\{@code)?(.*?)(?:}</pre>|</pre>)", read(file))
                                    .map(text -> HtmlUtils.htmlUnescape(text.replaceAll("(?m)^ \\*|\\s", ""))))
                            .as(file.toString())
                            .isNotEmpty()
                            .allMatch(compiled::contains);
                }
            }
        }
    }

    /** One that is quoted from a file is bound by the application that has it. In memory, no address in them is dialled. */
    @Test
    void everyYamlExampleStartsTheLimiterAndNamesRealProperties() throws IOException {
        Set<String> known = properties("classpath*:");
        assertThat(examples().filter(example -> example.language().equals("yaml") && example.source() == null))
                .isNotEmpty()
                .allSatisfy(example -> {
                    try (Node node = new NodeBuilder()
                            .yaml(example.text())
                            .set("ratelimit.store=memory", "CLOUDFLARE_RANGES=192.0.2.0/24", "PROBE_SECRET=secret")
                            .plain()) {
                        // Those of the memory store come from this test's own setting.
                        assertThat(node.warnings())
                                .allMatch(text -> text.matches(".*(store is memory|Counts are in memory).*"));
                    }
                    EnumerablePropertySource<?> typed = (EnumerablePropertySource<?>) new YamlPropertySourceLoader()
                            .load(
                                    "example",
                                    new ByteArrayResource(example.text().getBytes(StandardCharsets.UTF_8)))
                            .get(0);
                    // The limiter has checked its own.
                    assertThat(typed.getPropertyNames())
                            .filteredOn(name -> !name.startsWith("ratelimit."))
                            .isSubsetOf(known);
                });
    }

    private static Set<String> properties(String where) throws IOException {
        Set<String> names = new TreeSet<>();
        for (Resource metadata : new PathMatchingResourcePatternResolver()
                .getResources(where + "META-INF/spring-configuration-metadata.json")) {
            names.addAll(JsonPath.<List<String>>read(
                    metadata.getContentAsString(StandardCharsets.UTF_8), "$.properties[*].name"));
        }
        return names;
    }

    @Test
    void theReferenceHasEveryPropertyAndNoOther() throws IOException {
        String[] sections = read(ROOT.resolve("docs/configuration.md")).split("\n## ");
        Function<String, Stream<String>> rows = title -> found(
                "(?m)^\\| `([\\w.-]+)` \\|",
                Stream.of(sections)
                        .filter(section -> section.startsWith(title))
                        .findFirst()
                        .orElseThrow());

        assertThat(Stream.concat(rows.apply("Global").map(name -> "ratelimit." + name), rows.apply("Actuator")))
                .containsExactlyInAnyOrderElementsOf(properties("file:target/classes/").stream()
                        .filter(name -> !name.endsWith(".cache.time-to-live") && !name.contains("*"))
                        .toList());
        assertThat(rows.apply("A rule"))
                .containsExactlyInAnyOrderElementsOf(
                        settingsOf(RuleProperties.class).toList());
    }

    @Test
    void anIdeFindsEachOfARulesSettingsDescribed() throws IOException {
        String metadata = read(Path.of("target/classes/META-INF/spring-configuration-metadata.json"));
        assertThat(JsonPath.<List<String>>read(metadata, "$.properties[?(@.description)].name"))
                .containsAll(settingsOf(RuleProperties.class)
                        .map(name -> "ratelimit.rules.*." + name)
                        .toList());
    }

    private static Stream<String> settingsOf(Class<?> group) {
        return Stream.of(group.getRecordComponents()).flatMap(setting -> {
            String name = DataObjectPropertyName.toDashedForm(setting.getName());
            return setting.getType().isRecord()
                    ? settingsOf(setting.getType()).map(inner -> name + "." + inner)
                    : Stream.of(name);
        });
    }

    @Test
    void everyLinkWithinTheProjectLeadsSomewhereAndTheReadmeListsEveryPage() throws IOException {
        for (Path page : pages()) {
            assertThat(found(
                            "]\\((?!https://)([^)]+)\\)",
                            BLOCK.matcher(read(page)).replaceAll("")))
                    .as(page.toString())
                    .allSatisfy(link -> {
                        String[] parts = link.split("#");
                        Path target = parts[0].isEmpty() ? page : page.resolveSibling(parts[0]);
                        assertThat(target).exists();
                        if (parts.length > 1) {
                            assertThat(found("(?m)^#+ (.*)", read(target))
                                            .map(title -> title.toLowerCase(Locale.ROOT)
                                                    .replaceAll("[^\\w -]", "")
                                                    .replace(' ', '-')))
                                    .contains(parts[1]);
                        }
                    });
            assertThat(read(ROOT.resolve("README.md")) + "README.md")
                    .contains(page.getFileName().toString());
        }
    }
}
