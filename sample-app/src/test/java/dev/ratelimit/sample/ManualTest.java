package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

class ManualTest {
    private static final Pattern EXCERPT = Pattern.compile("(?s)<!-- from (\\S+) -->\\s*```\\w+\\n(.*?)```");

    @Test
    void codeInTheManualIsTheCodeThatIsTested() throws IOException {
        for (String page : List.of("recipes.md", "testing.md")) {
            assertThat(EXCERPT.matcher(Files.readString(Path.of("../docs", page)))
                            .results())
                    .isNotEmpty()
                    .allSatisfy(excerpt -> assertThat(Files.readString(Path.of("..", excerpt.group(1))))
                            .containsIgnoringWhitespaces(excerpt.group(2)));
        }
    }
}
