package dev.ratelimit.sample;

import dev.ratelimit.RateLimited;
import java.util.StringTokenizer;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** Stands in for a language model: it echoes the prompt, and counts a word as a token. */
@RestController
class CompletionController {
    record Prompt(String text, int maxTokens) {
        public long estimate() {
            return words(text) + Math.max(0, maxTokens);
        }
    }

    record Completion(String text, long tokensUsed) {}

    @PostMapping("/completions")
    @RateLimited("llm-requests")
    @RateLimited(value = "llm-tokens", cost = "#prompt.estimate()", settle = "#result.tokensUsed")
    public Completion complete(@RequestBody Prompt prompt) {
        return new Completion(prompt.text(), 2 * words(prompt.text()));
    }

    private static long words(String text) {
        return new StringTokenizer(text).countTokens();
    }
}
