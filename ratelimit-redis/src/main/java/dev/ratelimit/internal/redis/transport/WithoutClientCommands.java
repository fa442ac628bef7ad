package dev.ratelimit.internal.redis.transport;

import io.lettuce.core.protocol.CommandType;
import io.lettuce.core.protocol.RedisCommand;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelOutboundHandlerAdapter;
import io.netty.channel.ChannelPromise;
import java.util.Collection;
import java.util.List;

/** Drops the CLIENT commands of Lettuce's handshake, which no setting turns off and on which twemproxy hangs up. */
final class WithoutClientCommands extends ChannelOutboundHandlerAdapter {
    @Override
    @SuppressWarnings("FutureReturnValueIgnored") // The promise carries the outcome.
    public void write(ChannelHandlerContext context, Object message, ChannelPromise promise) {
        Collection<?> commands = message instanceof Collection<?> several ? several : List.of(message);
        if (commands.stream()
                .allMatch(each -> each instanceof RedisCommand<?, ?, ?> command
                        && command.getType().equals(CommandType.CLIENT))) {
            commands.forEach(command -> ((RedisCommand<?, ?, ?>) command).complete());
            promise.setSuccess();
        } else {
            context.write(message, promise);
        }
    }
}
