package dev.ratelimit.sample;

import static org.springframework.test.web.servlet.request.MockMvcRequestBuilders.get;
import static org.springframework.test.web.servlet.result.MockMvcResultMatchers.header;
import static org.springframework.test.web.servlet.result.MockMvcResultMatchers.status;

import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.webmvc.test.autoconfigure.WebMvcTest;
import org.springframework.context.annotation.Import;
import org.springframework.test.web.servlet.MockMvc;

@WebMvcTest(controllers = SearchController.class, properties = "ratelimit.store=memory")
@Import(Accounts.class) // It has the bean that ratelimit.plan names.
class SearchControllerTest {
    @Test
    void theThirdSearchIsRefused(@Autowired MockMvc mvc) throws Exception {
        mvc.perform(get("/search")).andExpect(header().string("X-RateLimit-Remaining", "1"));
        mvc.perform(get("/search")).andExpect(status().isOk());
        mvc.perform(get("/search")).andExpect(status().isTooManyRequests());
    }
}
