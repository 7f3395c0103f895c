package org.apache.iceberg.rest;

import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.catalog.Catalog;
import org.eclipse.jetty.compression.gzip.GzipCompression;
import org.eclipse.jetty.compression.server.CompressionHandler;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.server.Server;

/**
 * Serves Apache Iceberg's reference catalog on 127.0.0.1; its own main class binds every interface.
 *
 * <p>Arguments: the port, then the backing catalog's properties as key=value.
 */
public final class LoopbackCatalog {
  private LoopbackCatalog() {}

  public static void main(String[] args) throws Exception {
    Map<String, String> properties = new HashMap<>();
    for (int i = 1; i < args.length; i++) {
      String[] pair = args[i].split("=", 2);
      properties.put(pair[0], pair[1]);
    }
    Catalog backend = CatalogUtil.buildIcebergCatalog("reference", properties, new Configuration());
    var adapter =
        new RESTServerCatalogAdapter(new RESTCatalogServer.CatalogContext(backend, properties));

    var routes = new ServletContextHandler();
    routes.addServlet(new RESTCatalogServlet(adapter), "/*");
    var compression = new CompressionHandler(routes);
    compression.putCompression(new GzipCompression());

    var server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
    server.setHandler(compression);
    server.start();
    server.join();
  }
}
