"""`icefence serve` on a host, and what ClickHouse needs to read through it."""

import http.client
import json
import secrets
from collections.abc import Mapping
from urllib.parse import quote, urlsplit

from harness.host import Host
from harness.process import Closing, accepts, free_port


class Gateway(Closing):
    """Configures [gateway] on `host` with `settings`, and starts it. It ends with the host.

    Give `collection` to an engine as its `config`.
    """

    def __init__(self, host: Host, settings: Mapping[str, object] | None = None) -> None:
        self.host = host
        own = {
            "listen": f"127.0.0.1:{free_port()}",
            "access-key-id": "icefence",
            "secret-access-key": secrets.token_hex(20),
            **(settings or {}),
        }
        host.configure(own, "gateway")
        self.url = f"http://{own['listen']}"
        self.access_key, self.secret_key = str(own["access-key-id"]), str(own["secret-access-key"])
        self.collection = (
            f"<named_collections><icefence><access_key_id>{self.access_key}</access_key_id>"
            f"<secret_access_key>{self.secret_key}</secret_access_key></icefence></named_collections>"
        )
        self.start()

    def start(self) -> None:
        self.child = self.host.spawn("serve")
        port = urlsplit(self.url).port
        assert port
        self.child.wait_for(lambda: accepts(port), "the gateway listens")

    def restart(self) -> None:
        self.child.kill()
        self.start()

    def database_sql(self, name: str = "lake", catalog: str = "default") -> str:
        return (
            "SET allow_experimental_database_iceberg = 1; "
            f"CREATE DATABASE {name} ENGINE = DataLakeCatalog('{self.url}/v1', "
            f"'{self.access_key}', '{self.secret_key}') SETTINGS catalog_type = 'rest', "
            f"warehouse = '{catalog}', storage_endpoint = '{self.url}', vended_credentials = 0, "
            f"auth_header = 'Authorization: Bearer {self.secret_key}'"
        )

    def request(
        self, target: str, method: str = "GET", headers: Mapping[str, str] | None = None
    ) -> tuple[int, bytes]:
        """Sends `target` as it is, with the gateway's key unless `headers` are given."""
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=60)
        try:
            key = {"Authorization": f"Bearer {self.secret_key}"}
            connection.request(method, target, headers=dict(key if headers is None else headers))
            reply = connection.getresponse()
            return reply.status, reply.read()
        finally:
            connection.close()

    def table_url(self, table: str) -> str:
        """What `iceberg_url` gives."""
        status, body = self.request(f"/_icefence/v1/url?table={quote(table)}")
        assert status == 200, body
        return str(json.loads(body)["url"])

    def close(self) -> None:
        self.child.close()
