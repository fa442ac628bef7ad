package dev.ratelimit.internal.actuate;

import java.util.Map;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.boot.actuate.endpoint.Access;
import org.springframework.boot.actuate.endpoint.annotation.ReadOperation;
import org.springframework.boot.actuate.endpoint.annotation.Selector;
import org.springframework.boot.actuate.endpoint.web.WebEndpointResponse;
import org.springframework.boot.actuate.endpoint.web.annotation.WebEndpoint;
import org.springframework.security.web.csrf.CsrfToken;
import org.springframework.web.context.request.RequestAttributes;
import org.springframework.web.context.request.RequestContextHolder;

@WebEndpoint(id = PageEndpoint.ID, defaultAccess = Access.READ_ONLY)
public final class ServletPageEndpoint extends PageEndpoint {

    public ServletPageEndpoint(BeanFactory beans, PageViews views) {
        super(beans, views);
    }

    @ReadOperation
    public WebEndpointResponse<Map<String, Object>> session(@Selector String what) {
        RequestAttributes request = RequestContextHolder.getRequestAttributes();
        Object token = request == null ? null : request.getAttribute(Security.TOKEN, RequestAttributes.SCOPE_REQUEST);
        return session(what, token == null ? Map.of() : Security.headerOf(token));
    }

    /** It is loaded only if there is a token. */
    private static final class Security {
        static final String TOKEN = "org.springframework.security.web.csrf.CsrfToken";

        static Map<String, String> headerOf(Object token) {
            return Map.of(((CsrfToken) token).getHeaderName(), ((CsrfToken) token).getToken());
        }
    }
}
