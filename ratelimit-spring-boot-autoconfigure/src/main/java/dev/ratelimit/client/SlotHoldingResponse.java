package dev.ratelimit.client;

import dev.ratelimit.Decision;
import java.io.IOException;
import java.io.InputStream;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpRequest;
import org.springframework.http.HttpStatusCode;
import org.springframework.http.client.ClientHttpRequestExecution;
import org.springframework.http.client.ClientHttpResponse;

/** Keeps a call's concurrency slots until its body has been read and the response is closed. */
record SlotHoldingResponse(ClientHttpResponse response, Decision decision) implements ClientHttpResponse {
    static ClientHttpResponse of(
            Decision decision, HttpRequest request, byte[] body, ClientHttpRequestExecution execution)
            throws IOException {
        try {
            ClientHttpResponse response = execution.execute(request, body);
            // Some clients only now wait for the answer, and fail.
            response.getStatusCode();
            return new SlotHoldingResponse(response, decision);
        } catch (IOException | RuntimeException e) {
            decision.close();
            throw e;
        }
    }

    @Override
    public HttpStatusCode getStatusCode() throws IOException {
        return response.getStatusCode();
    }

    @Override
    public String getStatusText() throws IOException {
        return response.getStatusText();
    }

    @Override
    public HttpHeaders getHeaders() {
        return response.getHeaders();
    }

    @Override
    public InputStream getBody() throws IOException {
        return response.getBody();
    }

    @Override
    public void close() {
        try (decision) {
            response.close();
        }
    }
}
