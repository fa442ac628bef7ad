package com.example.protocols;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimited;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.annotation.Configuration;
import org.springframework.messaging.handler.annotation.MessageExceptionHandler;
import org.springframework.messaging.handler.annotation.MessageMapping;
import org.springframework.messaging.simp.annotation.SendToUser;
import org.springframework.messaging.simp.config.MessageBrokerRegistry;
import org.springframework.stereotype.Controller;
import org.springframework.web.socket.config.annotation.EnableWebSocketMessageBroker;
import org.springframework.web.socket.config.annotation.StompEndpointRegistry;
import org.springframework.web.socket.config.annotation.WebSocketMessageBrokerConfigurer;

@Configuration
@EnableWebSocketMessageBroker
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
public class Chat implements WebSocketMessageBrokerConfigurer {
    @Override
    public void registerStompEndpoints(StompEndpointRegistry endpoints) {
        endpoints.setPreserveReceiveOrder(true).addEndpoint("/stomp");
    }

    @Override
    public void configureMessageBroker(MessageBrokerRegistry broker) {
        broker.setApplicationDestinationPrefixes("/app").enableSimpleBroker("/queue", "/topic");
    }

    @Controller
    public static class Messages {
        @MessageMapping({"orders", "echo"})
        @SendToUser(value = "/queue/answers", broadcast = false)
        public String echo(String text) {
            return text;
        }

        @MessageMapping("say")
        @SendToUser(value = "/queue/answers", broadcast = false)
        @RateLimited("api")
        public String say(String text) {
            return text;
        }
    }

    @Controller
    public static class Shouts {
        @MessageMapping("shout")
        @RateLimited(limit = "0/day")
        public void shout() {}

        @MessageExceptionHandler
        @SendToUser(value = "/queue/answers", broadcast = false)
        public String refused(RateLimitExceededException refusal) {
            return "Our own words";
        }
    }
}
