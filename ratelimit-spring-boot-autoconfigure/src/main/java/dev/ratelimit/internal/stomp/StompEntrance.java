package dev.ratelimit.internal.stomp;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.account.Outcome;
import dev.ratelimit.internal.origin.Origins;
import dev.ratelimit.internal.protocol.ProtocolOrigin;
import dev.ratelimit.internal.protocol.ProtocolRules;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.messaging.Message;
import org.springframework.messaging.MessageChannel;
import org.springframework.messaging.MessageHandler;
import org.springframework.messaging.simp.SimpMessageHeaderAccessor;
import org.springframework.messaging.simp.SimpMessageType;
import org.springframework.messaging.simp.annotation.support.SimpAnnotationMethodMessageHandler;
import org.springframework.messaging.support.ChannelInterceptor;
import org.springframework.messaging.support.ExecutorChannelInterceptor;
import org.springframework.messaging.support.MessageBuilder;
import org.springframework.messaging.support.MessageHeaderAccessor;

/** Applies rules to the messages that clients send, and has each handled for its sender. */
public record StompEntrance(
        ProtocolRules rules,
        StompSessions sessions,
        SimpAnnotationMethodMessageHandler handlers,
        Account.Opener accounts,
        Origins origins)
        implements ExecutorChannelInterceptor {

    private static final String ORIGIN = "ratelimitOrigin";

    static @Nullable ProtocolOrigin originOf(Message<?> message) {
        return message.getHeaders().get(ORIGIN) instanceof ProtocolOrigin origin ? origin : null;
    }

    private ProtocolOrigin open(SimpMessageHeaderAccessor frame, String destination) {
        return rules.open(
                sessions.callerOf(frame, Destinations.of(destination, handlers)), accounts.ofRequest(true), List.of());
    }

    /** Goes before the application's interceptors, so that a password which they check on CONNECT is guarded. */
    public ChannelInterceptor connects() {
        return new ChannelInterceptor() {
            @Override
            public Message<?> preSend(Message<?> message, MessageChannel channel) {
                if (SimpMessageHeaderAccessor.getMessageType(message.getHeaders()) == SimpMessageType.CONNECT) {
                    // It has no destination, so only a rule for all of them covers it.
                    origins.carry(open(SimpMessageHeaderAccessor.wrap(message), "/"));
                }
                return message;
            }

            @Override
            public void afterSendCompletion(
                    Message<?> message, MessageChannel channel, boolean sent, @Nullable Exception failure) {
                if (SimpMessageHeaderAccessor.getMessageType(message.getHeaders()) == SimpMessageType.CONNECT
                        && origins.carry(null) instanceof ProtocolOrigin origin) {
                    origin.end();
                }
            }
        };
    }

    @Override
    public @Nullable Message<?> preSend(Message<?> message, MessageChannel channel) {
        SimpMessageHeaderAccessor own = MessageHeaderAccessor.getAccessor(message, SimpMessageHeaderAccessor.class);
        SimpMessageHeaderAccessor frame =
                own != null && own.isMutable() ? own : SimpMessageHeaderAccessor.wrap(message);
        String destination = frame.getDestination();
        boolean subscribes = frame.getMessageType() == SimpMessageType.SUBSCRIBE;
        if (destination == null || (frame.getMessageType() != SimpMessageType.MESSAGE && !subscribes)) {
            return message;
        }
        ProtocolOrigin origin = open(frame, destination);
        Entry entry = subscribes ? null : rules.enter(origin, false);
        if (entry != null) {
            entry.await();
            if (!entry.isAllowed()) {
                sessions.tell(message, entry);
                return null;
            }
        } else if (subscribes) {
            sessions.subscribed(frame);
        }
        frame.setHeader(ORIGIN, origin);
        return frame.equals(own)
                ? message
                : MessageBuilder.createMessage(message.getPayload(), frame.getMessageHeaders());
    }

    @Override
    public void afterSendCompletion(
            Message<?> message, MessageChannel channel, boolean sent, @Nullable Exception failure) {
        ProtocolOrigin origin = originOf(message);
        if (origin != null && !sent) {
            origin.end(Outcome.CUT_SHORT);
        }
    }

    /** Every message comes to this handler, also one that is meant for the broker alone. */
    @Override
    public Message<?> beforeHandle(Message<?> message, MessageChannel channel, MessageHandler handler) {
        if (handler instanceof SimpAnnotationMethodMessageHandler) {
            origins.carry(originOf(message));
        }
        return message;
    }

    @Override
    public void afterMessageHandled(
            Message<?> message, MessageChannel channel, MessageHandler handler, @Nullable Exception failure) {
        ProtocolOrigin origin = originOf(message);
        if (handler instanceof SimpAnnotationMethodMessageHandler && origin != null) {
            origins.carry(null);
            origin.end();
        }
    }
}
