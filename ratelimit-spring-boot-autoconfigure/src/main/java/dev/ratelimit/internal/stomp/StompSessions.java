package dev.ratelimit.internal.stomp;

import dev.ratelimit.Decision;
import dev.ratelimit.internal.http.ProblemBody;
import dev.ratelimit.internal.origin.Refusals;
import dev.ratelimit.internal.protocol.Connections;
import dev.ratelimit.internal.protocol.ProtocolCaller;
import dev.ratelimit.internal.rule.Route;
import java.io.Serializable;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.messaging.Message;
import org.springframework.messaging.MessageChannel;
import org.springframework.messaging.simp.SimpMessageHeaderAccessor;
import org.springframework.messaging.simp.SimpMessageType;
import org.springframework.messaging.support.MessageBuilder;
import org.springframework.util.MimeTypeUtils;
import org.springframework.web.socket.WebSocketHandler;
import org.springframework.web.socket.WebSocketSession;
import org.springframework.web.socket.handler.WebSocketHandlerDecorator;

/** What the limiter keeps of a session, and how it tells the sender of a refusal. An ERROR frame would close the connection. */
public record StompSessions(Connections connections, Supplier<MessageChannel> toClients) {

    private static final String ERRORS = "/user/queue/errors";
    private static final String HANDSHAKE = "dev.ratelimit.handshake";
    private static final String SUBSCRIPTION = "dev.ratelimit.errors";

    /** Its names are in lower case. */
    private record Handshake(@Nullable InetSocketAddress remote, Map<String, List<String>> headers)
            implements Serializable {

        List<String> header(String name) {
            return headers.getOrDefault(name.toLowerCase(Locale.ROOT), List.of());
        }
    }

    public static WebSocketHandler notingHandshakes(WebSocketHandler handler) {
        return new WebSocketHandlerDecorator(handler) {
            @Override
            public void afterConnectionEstablished(WebSocketSession session) throws Exception {
                Map<String, List<String>> headers = new HashMap<>();
                session.getHandshakeHeaders()
                        .forEach((name, values) -> headers.put(name.toLowerCase(Locale.ROOT), List.copyOf(values)));
                session.getAttributes().put(HANDSHAKE, new Handshake(session.getRemoteAddress(), headers));
                super.afterConnectionEstablished(session);
            }
        };
    }

    private static Map<String, Object> attributesOf(SimpMessageHeaderAccessor frame) {
        return Objects.requireNonNullElseGet(frame.getSessionAttributes(), HashMap::new);
    }

    /** A header of the handshake wins over a frame's, since a gateway may have set it. */
    ProtocolCaller callerOf(SimpMessageHeaderAccessor frame, String destination) {
        Handshake handshake =
                attributesOf(frame).get(HANDSHAKE) instanceof Handshake known ? known : new Handshake(null, Map.of());
        return new ProtocolCaller(
                Route.STOMP,
                destination,
                connections.of(Route.STOMP, handshake.remote(), handshake::header, frame.getUser()),
                name -> Stream.concat(
                                handshake.header(name).stream(),
                                frame.toNativeHeaderMap().entrySet().stream()
                                        .filter(header -> header.getKey().equalsIgnoreCase(name))
                                        .flatMap(header -> header.getValue().stream()))
                        .findFirst()
                        .orElse(null),
                Map.of());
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
