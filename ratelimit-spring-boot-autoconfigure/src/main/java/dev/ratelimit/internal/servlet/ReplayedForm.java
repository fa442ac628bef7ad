package dev.ratelimit.internal.servlet;

import dev.ratelimit.internal.http.FormFields;
import jakarta.servlet.ReadListener;
import jakarta.servlet.ServletInputStream;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.Enumeration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.http.MediaType;
import org.springframework.util.StringUtils;

/**
 * A form POST that a key may be read from. A container gives either the fields or the bytes, and this gives both. It
 * stays out of the way until the limiter or the application reads the body.
 */
final class ReplayedForm extends HttpServletRequestWrapper {
    private byte @Nullable [] bytes;
    private Map<String, List<String>> fields = Map.of();
    private @Nullable ServletInputStream stream;
    private @Nullable BufferedReader reader;

    ReplayedForm(HttpServletRequest request) {
        super(request);
    }

    static boolean fits(HttpServletRequest request) {
        return request.getMethod().equals("POST")
                && StringUtils.startsWithIgnoreCase(
                        request.getContentType(), MediaType.APPLICATION_FORM_URLENCODED_VALUE)
                && request.getContentLengthLong() <= FormFields.MAX_FORM_BYTES;
    }

    /** Reads the body, if that hasn't been done. One byte over the bound shows that a chunked body is too long. */
    byte[] buffer() throws IOException {
        if (bytes == null) {
            bytes = super.getInputStream().readNBytes(FormFields.MAX_FORM_BYTES + 1);
            fields = isTooLong() ? Map.of() : FormFields.of(new String(bytes, charset()), charset());
        }
        return bytes;
    }

    @Nullable
    String field(String name) {
        return fields.containsKey(name) ? fields.get(name).get(0) : null;
    }

    private boolean isTooLong() {
        return bytes != null && bytes.length > FormFields.MAX_FORM_BYTES;
    }

    private Charset charset() {
        try {
            return Charset.forName(getCharacterEncoding());
        } catch (IllegalArgumentException missingOrUnknown) {
            return StandardCharsets.UTF_8;
        }
    }

    @Override
    public Map<String, String[]> getParameterMap() {
        if (isTooLong()) {
            throw FormFields.tooLong();
        }
        // These are the query's parameters, and also the form's if an earlier filter had the container read it.
        Map<String, String[]> all = new LinkedHashMap<>(super.getParameterMap());
        fields.forEach((name, values) -> all.put(name, values(name)));
        return Collections.unmodifiableMap(all);
    }

    private String[] values(String name) {
        String[] ofQuery = Objects.requireNonNullElse(super.getParameterValues(name), new String[0]);
        return Stream.concat(Stream.of(ofQuery), fields.getOrDefault(name, List.of()).stream())
                .toArray(String[]::new);
    }

    @Override
    public String @Nullable [] getParameterValues(String name) {
        String[] values = isTooLong() ? getParameterMap().get(name) : values(name);
        return values == null || values.length == 0 ? null : values;
    }

    @Override
    public @Nullable String getParameter(String name) {
        String[] values = getParameterValues(name);
        return values == null ? null : values[0];
    }

    @Override
    public Enumeration<String> getParameterNames() {
        return Collections.enumeration(getParameterMap().keySet());
    }

    @Override
    public BufferedReader getReader() throws IOException {
        if (reader == null) {
            reader = new BufferedReader(new InputStreamReader(getInputStream(), charset()));
        }
        return reader;
    }

    @Override
    public ServletInputStream getInputStream() throws IOException {
        if (stream == null) {
            stream = new Replay(new ByteArrayInputStream(buffer()), isTooLong() ? super.getInputStream() : null);
        }
        return stream;
    }

    private final class Replay extends ServletInputStream {
        private final ByteArrayInputStream kept;
        private final @Nullable ServletInputStream rest;

        Replay(ByteArrayInputStream kept, @Nullable ServletInputStream rest) {
            this.kept = kept;
            this.rest = rest;
        }

        private InputStream source() {
            return rest == null || kept.available() > 0 ? kept : rest;
        }

        @Override
        public int read() throws IOException {
            return source().read();
        }

        @Override
        public int read(byte[] into, int offset, int length) throws IOException {
            return source().read(into, offset, length);
        }

        @Override
        public boolean isFinished() {
            return kept.available() == 0 && (rest == null || rest.isFinished());
        }

        @Override
        public boolean isReady() {
            return kept.available() > 0 || rest == null || rest.isReady();
        }

        @Override
        public void setReadListener(ReadListener listener) {
            if (rest != null) {
                rest.setReadListener(listener);
                return;
            }
            getAsyncContext().start(() -> {
                try {
                    listener.onDataAvailable();
                    listener.onAllDataRead();
                } catch (IOException e) {
                    listener.onError(e);
                }
            });
        }
    }
}
