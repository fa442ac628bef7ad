package dev.ratelimit.internal.http;

import dev.ratelimit.internal.origin.MatchedRule;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.MissingKey;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Warnings;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CopyOnWriteArraySet;
import org.springframework.http.HttpHeaders;

/** Records, for one request, which login rules it has met and where it carries credentials. */
public final class LoginAttempt {
    /**
     * Where the request has credentials. If two rules find different places, the constant that is declared later wins.
     */
    public enum Credentials {
        NONE,
        /** The credentials were right if Spring Security lets the request through with a login. */
        IN_THE_HEADER,
        /** The handler may be what checks the credentials, so only the request's end tells whether they were right. */
        IN_THE_BODY
    }

    private final Warnings warnings;
    private volatile Credentials credentials = Credentials.NONE;
    private final List<MatchedRule> rules = new CopyOnWriteArrayList<>();
    private final List<Rule> rulesThatSawNoName = new CopyOnWriteArrayList<>();
    private final Set<String> annotatedRules = new CopyOnWriteArraySet<>();

    LoginAttempt(Warnings warnings) {
        this.warnings = warnings;
    }

    public Credentials credentials() {
        return credentials;
    }

    /** The login rules that the request has met so far, whether or not they found a login in it. */
    List<MatchedRule> rules() {
        return rules;
    }

    /** Returns false if the request has nothing for this rule to count. */
    boolean presents(RouteIndex.Match match, HttpCaller caller, KeySource source) {
        Rule rule = match.rule();
        rules.add(match.matched());
        boolean isPost = caller.method().equals("POST");
        boolean hasHeader = caller.header(HttpHeaders.AUTHORIZATION) != null;
        Credentials found = !caller.loginNamesInForm(source).isEmpty() || (isPost && match.namesOneRoute())
                ? Credentials.IN_THE_BODY
                : hasHeader ? Credentials.IN_THE_HEADER : Credentials.NONE;
        boolean lacksName = rule.missingKey() == MissingKey.SKIP
                && rule.key().stream().anyMatch(part -> part.sources().equals(List.of(source)))
                && caller.loginNames(source).isEmpty();
        if (found == Credentials.NONE || lacksName) {
            if (isPost && !hasHeader) {
                rulesThatSawNoName.add(rule);
            }
            return false;
        }
        credentials = found.compareTo(credentials) > 0 ? found : credentials;
        return true;
    }

    void annotatedWith(String rule) {
        annotatedRules.add(rule);
    }

    /**
     * Warns of each rule that saw no login name in a login that failed. There is no warning for a rule that the
     * handler's annotation applies. Nor is there one if another filter rule counted the login, since this rule may be
     * meant for another form.
     */
    void failed(boolean wasCounted) {
        for (Rule rule : rulesThatSawNoName) {
            if (annotatedRules.contains(rule.name()) || (wasCounted && annotatedRules.isEmpty())) {
                continue;
            }
            warnings.raise(
                    rule.name(),
                    "blind",
                    () -> rule.about("key")
                            + "A POST failed to log in, and the rule saw no login name in it, so it passed"
                            + " uncounted. If the form's field has another name, write login-name:FIELD. For a JSON login,"
                            + " annotate its handler with this rule too, and a key such as {\"#login.username\", \"ip\"}.");
        }
    }
}
