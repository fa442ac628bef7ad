package com.example;

import static org.springframework.test.web.servlet.request.MockMvcRequestBuilders.get;
import static org.springframework.test.web.servlet.result.MockMvcResultMatchers.header;
import static org.springframework.test.web.servlet.result.MockMvcResultMatchers.status;

import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.autoconfigure.web.servlet.WebMvcTest;
import org.springframework.test.web.servlet.MockMvc;

@WebMvcTest(properties = "spring.data.redis.host=127.0.0.1")
class SliceTest {
    @Test
    void limitsWithNoRedis(@Autowired MockMvc mvc) throws Exception {
        mvc.perform(get("/api")).andExpect(header().string("X-RateLimit-Remaining", "1"));
        mvc.perform(get("/annotated?name=a")).andExpect(status().isOk());
        mvc.perform(get("/annotated?name=a")).andExpect(status().isTooManyRequests());
    }
}
