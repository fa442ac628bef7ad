package dev.ratelimit.internal.rule;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class LimitGrammarTest {
    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "100/min | [100/1m]",
                "100 Per Minute | [100/1m]",
                "100 / 60 secs | [100/1m]",
                "100\u00a0requests per hour | [100/1h]",
                "5/15m | [5/15m]",
                "20/s BURST 100 | [20/1s burst 100]",
                "20/s, burst 100 | [20/1s burst 100]",
                "10000/Month | [10000/1month]",
                "2/weeks | [2/7d]",
                "1/500ms | [1/500ms]",
                "3 Concurrent | [3 concurrent]",
                "0/min | [0/1m]",
                "Unlimited | []",
                "20/s,5000/h | [20/1s, 5000/1h]"
            })
    void readsWhatPeopleWrite(String text, String expected) {
        assertThat(LimitGrammar.limits(text, Algorithm.TOKEN_BUCKET)).hasToString(expected);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "100",
                "100/60",
                "1,000/min",
                "1.5/s",
                "1.000/min",
                "-1/s",
                "10/fortnight",
                "10/0s",
                "1k/min",
                "",
                "5/s burst 0",
                "99999999999999999999/s",
                "1/1000days",
                "unlimited, 5/s"
            })
    void refusesWhatIsUncertainAndQuotesIt(String text) {
        assertThatThrownBy(() -> LimitGrammar.limits(text, Algorithm.TOKEN_BUCKET))
                .isInstanceOf(InvalidSettingException.class)
                .hasMessageContaining("'" + text + "'");
    }
}
