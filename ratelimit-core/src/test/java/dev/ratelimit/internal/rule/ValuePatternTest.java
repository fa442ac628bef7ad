package dev.ratelimit.internal.rule;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Random;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

class ValuePatternTest {
    private static String draw(Random random, String letters, int most) {
        StringBuilder text = new StringBuilder();
        random.ints(random.nextInt(most + 1), 0, letters.length()).forEach(at -> text.append(letters.charAt(at)));
        return text.toString();
    }

    @Test
    void itAgreesWithARegularExpression() {
        long seed = Long.getLong("seed", 1);
        Random random = new Random(seed);
        for (int i = 0; i < 50_000; i++) {
            String typed = draw(random, "aaabBé**", 8);
            String value = draw(random, "aaAbbÉé", 12);
            int flags = typed.contains("*") ? Pattern.CASE_INSENSITIVE | Pattern.UNICODE_CASE : 0;

            assertThat(new ValuePattern(typed).matches(value))
                    .as("%s on %s, seed %d", typed, value, seed)
                    .isEqualTo(Pattern.compile(typed.replace("*", ".*"), flags)
                            .matcher(value)
                            .matches());
        }
    }

    @Test
    void onlyAStarIsSpecial() {
        assertThat(new ValuePattern("v1.?*").matches("V1.?x")).isTrue();
        assertThat(new ValuePattern("v1.?*").matches("v1x")).isFalse();
    }
}
