package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Reveal;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Resets;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.FoundCaller;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.StoreUnavailableException;
import dev.ratelimit.internal.store.Verdict;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Shows the callers who have one part in their key, such as all addresses from which a login name was tried. */
record PartLookUp(Resets resets, Claims claims, Reveal reveal) {
    static final int MAX_SHOWN = 100;

    /** The part is allowed only if all who have it are. */
    Map<String, Object> standing(ActiveRule rule, Caller part, @Nullable String plan) {
        List<FoundCaller> found = resets.callersWith(rule, part);
        List<Verdict> used = used(rule, found, plan);
        Map<String, Object> view = Views.of(
                "caller", "digest=" + part.digest(),
                "allowed", used.stream().noneMatch(Verdict::blocks),
                "banned", used.stream().anyMatch(verdict -> verdict.ban() != null),
                "quotas", List.of());
        view.putAll(listOf(used, found));
        return view;
    }

    /** For a caller who is a whole key of the rule, and may be a part of another. */
    void addTo(Map<String, Object> view, ActiveRule rule, Caller caller, @Nullable String plan) {
        List<FoundCaller> found = resets.callersWith(rule, caller);
        if (!found.isEmpty()) {
            view.putAll(listOf(used(rule, found, plan), found));
        }
    }

    private Map<String, Object> listOf(List<Verdict> used, List<FoundCaller> found) {
        return Views.of(
                "callers", used.stream().limit(MAX_SHOWN).map(this::view).toList(),
                "callersFound", used.size(),
                "mayBeMore", found.size() >= FoundCaller.MAX);
    }

    private Map<String, Object> view(Verdict peeked) {
        Caller caller = peeked.claim().caller();
        Map<String, Object> view = Views.standing(peeked);
        view.put("caller", Reveal.spell(reveal.nameOf(caller.parts()), caller.digest()));
        return view;
    }

    /** Gives those who have used anything or are banned, and first those who would be refused. */
    List<Verdict> used(ActiveRule rule, List<FoundCaller> found, @Nullable String plan) {
        List<Caller> callers =
                found.stream().map(FoundCaller::caller).distinct().toList();
        List<Verdict> verdicts = new ArrayList<>();
        try {
            // Requests share the batches, so only a few are asked at a time.
            for (int from = 0; from < callers.size(); from += MAX_SHOWN) {
                List<CompletableFuture<Verdict>> asked =
                        callers.subList(from, Math.min(callers.size(), from + MAX_SHOWN)).stream()
                                .map(caller -> resets.admin().peek(claims.ofLookUp(rule, caller, plan)))
                                .toList();
                asked.forEach(answer -> verdicts.add(answer.join()));
            }
        } catch (CompletionException e) {
            throw new StoreUnavailableException("The store is unavailable", e);
        }
        return verdicts.stream()
                .filter(verdict -> verdict.blocks() || hasUsed(verdict))
                .sorted(Comparator.comparing((Verdict verdict) -> !verdict.blocks()))
                .toList();
    }

    static boolean hasUsed(Verdict peeked) {
        return IntStream.range(
                        0, Math.min(peeked.limits().size(), peeked.readings().size()))
                .anyMatch(i -> isInUse(peeked.limits().get(i), peeked.readings().get(i)));
    }

    /** What remains of a leaky bucket is the room in its queue, which is less than its limit even when it is empty. */
    static boolean isInUse(LimitBucket bucket, Reading reading) {
        return bucket.kind() == Bucket.Kind.LEAKY_BUCKET
                ? reading.delayMicros() > 0 || reading.fit() == Reading.Fit.LATER
                : reading.remaining() < reading.burst();
    }
}
