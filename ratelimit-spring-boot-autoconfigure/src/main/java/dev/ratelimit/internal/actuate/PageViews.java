package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.store.DataLoss;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * What the operators' page reads. These answers are the page's own, and may change with it. Each is bounded whatever the
 * number of rules and blocks, and none changes anything: the page writes through the other endpoints.
 */
public final class PageViews {

    /** The fields that a view may be asked with. */
    record Query(
            @Nullable String window,
            @Nullable String rule,
            @Nullable String caller,
            @Nullable String plan,
            @Nullable String filter,
            @Nullable String next,
            @Nullable String by,
            @Nullable String action,
            @Nullable String limit,
            @Nullable String settings,
            @Nullable String restore,
            @Nullable String expiresIn,
            @Nullable String expiresAt,
            @Nullable String id,
            @Nullable String units) {

        String ruleName() {
            return Objects.requireNonNullElse(rule, "");
        }

        String callerName() {
            return Objects.requireNonNullElse(caller, "");
        }
    }

    private final CallerOperations callers;
    private final BillingOperations billing;
    private final Overview overview;
    private final RuleView rules;
    private final RulePreview rulePreview;
    private final CallerPreviews callerPreviews;

    public PageViews(CallerOperations callers, BillingOperations billing, DataLoss dataLoss, NestedField settings) {
        this.callers = callers;
        this.billing = billing;
        this.overview = new Overview(callers, dataLoss, billing.times());
        this.rules = new RuleView(callers.operations(), callers.insight());
        Replay replay = new Replay(
                callers.insight(),
                callers.operations().claims(),
                callers.operations().admin().targets());
        this.rulePreview = new RulePreview(callers.operations().admin(), replay, settings, billing.times());
        this.callerPreviews = new CallerPreviews(callers, replay, billing.times());
    }

    /** The page shows nothing of an endpoint that is not exposed. */
    Map<String, Object> read(String view, String part, Query query, Predicate<String> isExposed) {
        for (String endpoint :
                view.equals("caller") ? List.of("ratelimit", CallersEndpoint.ID) : List.of("ratelimit")) {
            if (!isExposed.test(endpoint)) {
                throw new InvalidSettingException(
                        "This needs the endpoint " + endpoint + ".",
                        "Add it to management.endpoints.web.exposure.include.");
            }
        }
        Map<String, Object> answer = switch (view + "/" + part) {
            case "overview/status" -> overview.status();
            case "overview/rules" -> overview.rules(query);
            case "overview/callers" -> overview.heaviestCallers(query.window());
            case "caller/entries" -> overview.entries(query.next());
            case "caller/search" -> new CallerSearch(callers, billing, query).answer();
            case "caller/bill" -> CallerUnderRule.billOf(billing, query.ruleName(), query.callerName());
            case "caller/adjustment" -> billing.previewAdjustment(query);
            case "caller/grant" -> billing.previewGrant(query);
            case "caller/present-entry" -> callerPreviews.presentEntry(query);
            case "caller/present-override" -> callerPreviews.presentOverride(query);
            case "caller/entry" -> callerPreviews.entry(query);
            case "caller/override" -> callerPreviews.override(query);
            case "caller/forget" -> callerPreviews.forget(query.callerName());
            case "rule/settings" -> rules.settings(query.ruleName());
            case "rule/traffic" -> rules.traffic(query);
            case "rule/preview" -> rulePreview.of(query);
            default ->
                throw new InvalidSettingException(Text.quote(view + "/" + part) + " is no view.", "Reload the page.");
        };
        if (!isExposed.test(RulesEndpoint.ID)) {
            answer.remove("history");
        }
        return answer;
    }
}
