package dev.ratelimit.internal.stomp;

import dev.ratelimit.RateLimitExceededException;
import org.springframework.core.annotation.Order;
import org.springframework.messaging.Message;
import org.springframework.messaging.handler.annotation.MessageExceptionHandler;
import org.springframework.web.bind.annotation.ControllerAdvice;

/** Tells the sender that an annotated method has refused their message. The application's own handlers are asked first. */
@ControllerAdvice
@Order
public final class StompRefusals {

    private final StompSessions sessions;

    public StompRefusals(StompSessions sessions) {
        this.sessions = sessions;
    }

    @MessageExceptionHandler
    public void tell(RateLimitExceededException refusal, Message<?> message) {
        // RSocket looks at the same advice.
        if (StompEntrance.originOf(message) == null) {
            throw refusal;
        }
        sessions.tell(message, refusal.getDecision());
    }
}
