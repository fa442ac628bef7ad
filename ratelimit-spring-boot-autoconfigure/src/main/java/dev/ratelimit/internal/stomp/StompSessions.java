package dev.ratelimit.internal.stomp;

import dev.ratelimit.Decision;
import dev.ratelimit.internal.http.ProblemBody;
import dev.ratelimit.internal.origin.KeyBeans;
import dev.ratelimit.internal.origin.Refusals;
import dev.ratelimit.internal.protocol.ProtocolCaller;
import dev.ratelimit.internal.protocol.Target;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import org.springframework.messaging.Message;
import org.springframework.messaging.MessageChannel;
import org.springframework.messaging.simp.SimpMessageHeaderAccessor;
import org.springframework.messaging.simp.SimpMessageType;
import org.springframework.messaging.support.MessageBuilder;
import org.springframework.util.MimeTypeUtils;

/** What the limiter keeps of a session, and how it tells the sender of a refusal. An ERROR frame would close the connection. */
public record StompSessions(KeyBeans beans, Supplier<MessageChannel> toClients) {

    private static final String ERRORS = "/user/queue/errors";
    private static final String SUBSCRIPTION = "dev.ratelimit.errors";

    private static Map<String, Object> attributesOf(SimpMessageHeaderAccessor frame) {
        return Objects.requireNonNullElseGet(frame.getSessionAttributes(), HashMap::new);
    }

    ProtocolCaller callerOf(SimpMessageHeaderAccessor frame, Target target) {
        Handshakes.Handshake handshake = Handshakes.of(attributesOf(frame));
        return new ProtocolCaller(
                target, handshake.client(), name -> valuesOf(name, handshake, frame), frame::getUser, beans);
    }

    /** A key takes the first value. So the handshake's come before the frame's, since a gateway may have set them. */
    private static List<String> valuesOf(String name, Handshakes.Handshake handshake, SimpMessageHeaderAccessor frame) {
        List<String> values =
                new ArrayList<>(handshake.headers().getOrDefault(name.toLowerCase(Locale.ROOT), List.of()));
        frame.toNativeHeaderMap().forEach((header, ofFrame) -> {
            if (header.equalsIgnoreCase(name)) {
                values.addAll(ofFrame);
            }
        });
        return values;
    }

    void subscribed(SimpMessageHeaderAccessor frame) {
        if (ERRORS.equals(frame.getDestination()) && frame.getSubscriptionId() != null) {
            attributesOf(frame).put(SUBSCRIPTION, frame.getSubscriptionId());
        }
    }

    /** It goes straight to the session, so it needs no broker. A client that has not subscribed gets it as an unexpected message. */
    void tell(Message<?> refused, Decision refusal) {
        SimpMessageHeaderAccessor frame = SimpMessageHeaderAccessor.wrap(refused);
        SimpMessageHeaderAccessor answer = SimpMessageHeaderAccessor.create(SimpMessageType.MESSAGE);
        answer.setSessionId(frame.getSessionId());
        answer.setSubscriptionId(String.valueOf(attributesOf(frame).getOrDefault(SUBSCRIPTION, "ratelimit")));
        answer.setDestination(ERRORS);
        answer.setContentType(MimeTypeUtils.APPLICATION_JSON);
        answer.setNativeHeader("refused-destination", frame.getDestination());
        answer.setNativeHeader("receipt-id", frame.getFirstNativeHeader("receipt"));
        answer.setNativeHeader("retry-after", Objects.toString(Refusals.retrySeconds(refusal), null));
        toClients.get().send(MessageBuilder.createMessage(ProblemBody.of(refusal), answer.getMessageHeaders()));
    }
}
