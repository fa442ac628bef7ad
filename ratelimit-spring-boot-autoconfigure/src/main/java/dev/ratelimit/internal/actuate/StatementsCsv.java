package dev.ratelimit.internal.actuate;

import dev.ratelimit.Statement;
import dev.ratelimit.internal.billing.LedgerBilling;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Statements as CSV in UTF-8, read from the store one page at a time. If a page fails, so does the stream. */
final class StatementsCsv extends InputStream {

    private static final String HEAD =
            "id,customer,start,end,allowance,used,creditUsed,overage,creditLeft,final,excess,reserved,adjusted,plan\r\n";
    // Matches each place where a spreadsheet could begin a cell with a formula. A spreadsheet that splits at semicolons
    // or tabs ignores our quotes. An apostrophe in such a place gets a second one, so that a program can always remove
    // the first.
    private static final Pattern FORMULA =
            Pattern.compile("(?:^|(?<=[;\\t\\r\\n]))(?=[ \"]*[=+\\-@'\\uff1d\\uff0b\\uff0d\\uff20])|^(?=\\p{Cc})");

    private final Function<String, LedgerBilling.Page> pages;
    private InputStream rows;
    private @Nullable String next;

    StatementsCsv(LedgerBilling.Page first, Function<String, LedgerBilling.Page> pages) {
        this.pages = pages;
        this.rows = rowsOf(first, HEAD);
        this.next = first.next();
    }

    private static InputStream rowsOf(LedgerBilling.Page page, String head) {
        StringBuilder text = new StringBuilder(head);
        for (Statement statement : page.statements()) {
            Map<String, Object> fields = Views.statement(statement);
            fields.put("customer", asText(statement.getCustomer()));
            fields.put("plan", statement.getPlan() == null ? "" : asText(statement.getPlan()));
            text.append(fields.values().stream().map(Object::toString).collect(Collectors.joining(",", "", "\r\n")));
        }
        return new ByteArrayInputStream(text.toString().getBytes(StandardCharsets.UTF_8));
    }

    private static String asText(String name) {
        return '"' + FORMULA.matcher(name).replaceAll("'").replace("\"", "\"\"") + '"';
    }

    @Override
    public int read(byte[] into, int offset, int length) throws IOException {
        while (rows.available() == 0 && next != null) {
            LedgerBilling.Page page = pages.apply(next);
            rows = rowsOf(page, "");
            next = page.next();
        }
        return rows.read(into, offset, length);
    }

    @Override
    public int read() throws IOException {
        byte[] one = new byte[1];
        return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
    }
}
