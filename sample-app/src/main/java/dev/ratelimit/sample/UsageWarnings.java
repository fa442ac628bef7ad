package dev.ratelimit.sample;

import dev.ratelimit.RateLimitEvent;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.context.event.EventListener;
import org.springframework.stereotype.Component;

/** Keeps each organisation's last warning, where a real application would send a mail. */
@Component
class UsageWarnings {
    private final Map<String, String> lastByOrganisation = new ConcurrentHashMap<>();

    @EventListener
    void warn(RateLimitEvent event) {
        if (event.getType() == RateLimitEvent.Type.THRESHOLD) {
            lastByOrganisation.put(
                    event.getKeyParts().get(0), "You have used " + event.getPercent() + "% of your tokens.");
        }
    }

    List<String> of(@Nullable String organisation) {
        return Stream.ofNullable(organisation == null ? null : lastByOrganisation.get(organisation))
                .toList();
    }
}
