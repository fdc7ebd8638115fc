import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.net.URLDecoder;

public class Main {
    public static void main(String[] args) throws Exception {
        var server = HttpServer.create(new InetSocketAddress(Integer.parseInt(System.getenv("PORT"))), 0);
        server.createContext("/greet", exchange -> {
            var name = value(new String(exchange.getRequestBody().readAllBytes(), UTF_8));
            var mark = value(exchange.getRequestURI().getRawQuery());
            var prefix = exchange.getRequestHeaders().getFirst("X-Forwarded-Prefix");
            var body = ("Hello, " + name + mark + " " + prefix).getBytes(UTF_8);
            exchange.sendResponseHeaders(201, body.length);
            exchange.getResponseBody().write(body);
            exchange.close();
        });
        server.start();
    }

    static String value(String pair) {
        return URLDecoder.decode(pair.split("=")[1], UTF_8);
    }
}
