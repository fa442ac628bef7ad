package dev.ratelimit.internal.http;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Text;
import inet.ipaddr.IPAddress;
import inet.ipaddr.IPAddressString;
import inet.ipaddr.IPAddressStringParameters;
import inet.ipaddr.ipv4.IPv4Address;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Addresses and CIDR ranges. Nothing here asks DNS. */
public record Networks(List<IPAddress> ranges) implements Predicate<String> {

    static final int MAX_ADDRESS_CHARS = 64;
    static final int CACHE_CAPACITY = 20_000;
    private static final Pattern ADDRESS_CHARS = Pattern.compile("[0-9a-fA-F.:]+(/\\d{1,3})?");
    private static final IPAddressStringParameters STRICT = new IPAddressStringParameters.Builder()
            .allowEmpty(false)
            .allowAll(false)
            .allowSingleSegment(false)
            .allow_inet_aton(false)
            .toParams();
    private static final Cache<String, Optional<IPAddress>> PARSED = Caffeine.newBuilder()
            .maximumSize(CACHE_CAPACITY)
            .executor(Runnable::run)
            .build();

    public static Networks parse(List<String> texts) {
        return new Networks(texts.stream().map(Networks::range).toList());
    }

    private static IPAddress range(String text) {
        IPAddress range = read(text.strip());
        if (range == null) {
            throw new InvalidSettingException(
                    Text.quote(text) + " is not an address or a CIDR range.",
                    "Write 203.0.113.7, 10.0.0.0/8 or 2001:db8::/32. Host names and wildcards are not accepted.");
        }
        return range.isPrefixed() ? range.toPrefixBlock() : range;
    }

    /**
     * The number of an IPv4 address in its canonical spelling, as sockets and proxies write it, or -1 for any other text.
     * Such an address needs no parser and no place in a cache, however many clients there are.
     */
    static long canonicalIpv4(String text) {
        long address = 0;
        int at = 0;
        for (int part = 0; part < 4; part++) {
            int start = at;
            int value = 0;
            while (at < text.length() && at - start < 3 && text.charAt(at) >= '0' && text.charAt(at) <= '9') {
                value = 10 * value + text.charAt(at++) - '0';
            }
            boolean isByte = at > start && value <= 255 && (at == start + 1 || text.charAt(start) != '0');
            if (!isByte || !(part == 3 ? at == text.length() : text.startsWith(".", at++))) {
                return -1;
            }
            address = (address << 8) | value;
        }
        return address;
    }

    /** One address, or null if the text is anything else. */
    static @Nullable IPAddress address(String text) {
        if (text.length() > MAX_ADDRESS_CHARS || text.indexOf('/') >= 0) {
            return null;
        }
        int zone = text.indexOf('%');
        return PARSED.get(text, key -> Optional.ofNullable(read(zone < 0 ? key : key.substring(0, zone))))
                .orElse(null);
    }

    private static @Nullable IPAddress read(String text) {
        IPAddress address =
                ADDRESS_CHARS.matcher(text).matches() ? new IPAddressString(text, STRICT).getAddress() : null;
        // A dual-stack socket shows an IPv4 client as ::ffff:a.b.c.d.
        return address != null && address.isIPv6() && address.toIPv6().isIPv4Mapped() ? address.toIPv4() : address;
    }

    @Override
    public boolean test(String text) {
        if (ranges.isEmpty()) {
            return false;
        }
        long ipv4 = canonicalIpv4(text);
        if (ipv4 < 0) {
            IPAddress address = address(text);
            return address != null && contains(address);
        }
        for (IPAddress range : ranges) {
            if (range instanceof IPv4Address block && block.longValue() <= ipv4 && ipv4 <= block.upperLongValue()) {
                return true;
            }
        }
        return false;
    }

    public boolean hasEveryAddress() {
        return ranges.stream().anyMatch(range -> Integer.valueOf(0).equals(range.getNetworkPrefixLength()));
    }

    boolean contains(IPAddress address) {
        return ranges.stream().anyMatch(range -> range.contains(address));
    }
}
