"""The clouds' identity services on loopback, and a store that takes only what they issued.

`Cloud` imitates the metadata services and token endpoints, and STS unless it is given moto.
`Cloud.environment` gives the variables that lead a program there. `GuardedStore` stands before a
real S3 store, and refuses a wrong signature and expired credentials as S3 and GCS do.
"""

import base64
import json
import re
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from pyiceberg.io.pyarrow import PyArrowFileIO

from harness import install
from harness.process import Child, accepts, free_port
from harness.storage import S3Storage
from harness.stores import Azurite
from harness.web import Reply, Request, Server, fetch

ROLE = "arn:aws:iam::123456789012:role/lake"
PROOF = "proof-that-must-stay-secret"
"""What a workload shows to get credentials: the token in a file, or a client secret."""
INSTANCE_ROLES = "/latest/meta-data/iam/security-credentials/"
GOOGLE_ACCOUNT = "/computeMetadata/v1/instance/service-accounts/default/"
IMPERSONATION = "/v1/projects/-/serviceAccounts/lake@example.test:generateAccessToken"


def start_moto(folder: Path) -> tuple[Child, str]:
    python = install.python_with("moto==5.2.5", "flask", "flask-cors")
    port = free_port()
    argv = [python, "-m", "moto.server", "--host", "127.0.0.1", "--port", port]
    child = Child(argv, folder / "moto.log")
    child.wait_for(lambda: accepts(port), "moto listens")
    return child, f"http://127.0.0.1:{port}"


@dataclass
class Issued:
    """Keys. `token` is their session token, and also serves as a bearer token."""

    key: str
    secret: str
    token: str | None
    expires: float

    @property
    def expiry(self) -> str:
        return datetime.fromtimestamp(self.expires, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _xml_error(status: int, code: str) -> Reply:
    return Reply(status, f"<Error><Code>{code}</Code></Error>".encode())


class Cloud(Server):
    """Issues credentials that last `lifetime` seconds. `sts` is moto's URL, where one is needed."""

    def __init__(self, folder: Path, sts: str | None = None) -> None:
        self.folder, self.sts = folder, sts
        self.lifetime: float = 3600
        self.issued: list[Issued] = []
        self.token_file = folder / "token"
        folder.mkdir(parents=True, exist_ok=True)
        self.token_file.write_text(f"{PROOF}\n")
        super().__init__(self._route)

    def issue(self, session: bool = True) -> Issued:
        key, secret, token = (secrets.token_hex(12) for _ in range(3))
        made = Issued(key, secret, token if session else None, time.time() + self.lifetime)
        self.issued.append(made)
        return made

    def judge(self, request: Request, service: str = "s3") -> Reply | None:
        """The refusal that a request deserves, if any."""
        header = request.headers.get("Authorization", "")
        if header.startswith("Bearer "):
            alive = [each.token for each in self.issued if time.time() < each.expires]
            good = header.removeprefix("Bearer ") in alive
            return None if good else _xml_error(401, "AuthenticationRequired")
        fields = dict(re.findall(r"(\w+)=([^, ]+)", header))
        if "Credential" not in fields:
            return _xml_error(403, "AccessDenied")
        key, _, region, *_ = fields["Credential"].split("/")
        keys = next((each for each in self.issued if each.key == key), None)
        if not keys or request.headers.get("x-amz-security-token") != keys.token:
            return _xml_error(403, "InvalidAccessKeyId")
        kind = S3SigV4Auth if service == "s3" else SigV4Auth
        signer = kind(Credentials(key, keys.secret), service, region)
        signed = {name: request.headers[name] for name in fields["SignedHeaders"].split(";")}
        url = f"http://{request.headers['Host']}{request.target}"
        again = AWSRequest(request.method, url, signed, request.body)
        again.context["timestamp"] = request.headers["x-amz-date"]
        text = signer.string_to_sign(again, signer.canonical_request(again))
        if signer.signature(text, again) != fields["Signature"]:
            return _xml_error(403, "SignatureDoesNotMatch")
        return _xml_error(400, "ExpiredToken") if time.time() >= keys.expires else None

    def environment(self, source: str) -> dict[str, str]:
        """The variables of a workload that gets its credentials from `source`."""
        sts = {"AWS_ENDPOINT_URL_STS": f"{self.url}/sts"}
        application = {
            "AZURE_AUTHORITY_HOST": f"{self.url}/",
            "AZURE_TENANT_ID": "tenant",
            "AZURE_CLIENT_ID": "client",
        }
        token = str(self.token_file)
        variables = {
            "ec2": {
                "AWS_EC2_METADATA_SERVICE_ENDPOINT": self.url,
                "AWS_EC2_METADATA_DISABLED": "false",
            },
            "container": {
                "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{self.url}/container",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": token,
            },
            "sts": sts,
            "web-identity": {**sts, "AWS_ROLE_ARN": ROLE, "AWS_WEB_IDENTITY_TOKEN_FILE": token},
            "gce": dict.fromkeys(
                ["GCE_METADATA_HOST", "GCE_METADATA_IP"], f"127.0.0.1:{self.port}"
            ),
            "federation": {"GOOGLE_APPLICATION_CREDENTIALS": str(self.folder / "google.json")},
            "azure-secret": {**application, "AZURE_CLIENT_SECRET": PROOF},
            "azure-workload": {**application, "AZURE_FEDERATED_TOKEN_FILE": token},
            "azure-vm": {"AZURE_POD_IDENTITY_AUTHORITY_HOST": self.url},
            "azure-app": {"IDENTITY_ENDPOINT": f"{self.url}/app", "IDENTITY_HEADER": PROOF},
        }
        if source == "federation":
            self.write_federation()
        return variables[source]

    def write_federation(self, **changes: Any) -> None:
        """The file that `gcloud iam workload-identity-pools create-cred-config` would write."""
        file = {
            "type": "external_account",
            "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": f"{self.url}/v1/token",
            "service_account_impersonation_url": self.url + IMPERSONATION,
            "credential_source": {"file": str(self.token_file)},
        }
        kept = {name: value for name, value in (file | changes).items() if value}
        (self.folder / "google.json").write_text(json.dumps(kept))

    def _route(self, request: Request) -> Reply:
        path = request.path
        if path.startswith(("/latest/", "/container")):
            return self._aws(request)
        if path.startswith("/sts"):
            return self._sts(request)
        if path == "/" or path.startswith(("/computeMetadata/", "/v1/")):
            return self._google(request)
        return self._azure(request)

    def _aws(self, request: Request) -> Reply:
        if request.path == "/latest/api/token":
            asks_well = "X-aws-ec2-metadata-token-ttl-seconds" in request.headers
            return Reply(200, b"session") if asks_well and request.method == "PUT" else Reply(400)
        if request.path == "/container":
            if request.headers.get("Authorization", "").strip() != PROOF:
                return Reply(401)
        elif request.headers.get("X-aws-ec2-metadata-token") != "session":
            return Reply(401)
        elif request.path == INSTANCE_ROLES:
            return Reply(200, b"lake+role@a")
        elif request.path != f"{INSTANCE_ROLES}lake+role@a":
            return Reply(404)
        keys = self.issue()
        pair = {"AccessKeyId": keys.key, "SecretAccessKey": keys.secret}
        return Reply.of({"Code": "Success", **pair, "Token": keys.token, "Expiration": keys.expiry})

    def _sts(self, request: Request) -> Reply:
        """moto takes any proof, so that is checked here. Without moto, the keys are ours too."""
        form = dict(parse_qsl(request.body.decode()))
        if form["Action"] == "AssumeRole" and (refusal := self.judge(request, "sts")):
            return refusal
        if form["Action"] != "AssumeRole" and form["WebIdentityToken"] != PROOF:
            refused = b"<Error><Code>ExpiredTokenException</Code></Error>"
            return Reply(400, b"<ErrorResponse>" + refused + b"</ErrorResponse>")
        if not self.sts:
            made, action = self.issue(), form["Action"]
            text = (
                f"<{action}Response><{action}Result><Credentials>"
                f"<AccessKeyId>{made.key}</AccessKeyId><SessionToken>{made.token}</SessionToken>"
                f"<SecretAccessKey>{made.secret}</SecretAccessKey>"
                f"<Expiration>{made.expiry}</Expiration>"
                f"</Credentials></{action}Result></{action}Response>"
            )
            return Reply(200, text.encode())
        reply = fetch("POST", f"{self.sts}/", request.body, dict(request.headers.items())).ok()
        said = dict(re.findall(r"<(\w+)>([^<]+)</", reply.body.decode()))
        keys = (said[name] for name in ("AccessKeyId", "SecretAccessKey", "SessionToken"))
        expires = datetime.fromisoformat(said["Expiration"]).replace(tzinfo=UTC).timestamp()
        self.issued.append(Issued(next(keys), next(keys), next(keys), expires))
        return reply

    def _bearer(self) -> dict[str, Any]:
        return {
            "access_token": self.issue().token,
            "token_type": "Bearer",
            "expires_in": int(self.lifetime),
        }

    def _google(self, request: Request) -> Reply:
        form = dict(parse_qsl(request.body.decode()))
        if request.path == "/v1/subject":
            return Reply.of({"value": PROOF}) if request.headers["Metadata"] else Reply(400)
        if request.path == "/v1/token":
            exchanges = form["grant_type"] == "urn:ietf:params:oauth:grant-type:token-exchange"
            if exchanges and form["audience"] and form["subject_token"].strip() == PROOF:
                return Reply.of(self._bearer())
            said = f"stale: {form['subject_token']}"
            return Reply.of({"error": "invalid_grant", "error_description": said}, 400)
        if request.path == IMPERSONATION:
            if self.judge(request) or not request.json()["scope"]:
                return Reply(403)
            made = self.issue()
            return Reply.of({"accessToken": made.token, "expireTime": made.expiry})
        flavor = {"Metadata-Flavor": "Google"}
        if request.headers.get("Metadata-Flavor") != "Google":
            return Reply(403, headers=flavor)
        if request.path == f"{GOOGLE_ACCOUNT}token":
            return Reply.of(self._bearer(), headers=flavor)
        return Reply.of({"email": "default", "scopes": []}, headers=flavor)

    def _entra_token(self, resource: str) -> Issued:
        """A JWT with the claims that Azurite checks."""
        made, now = self.issue(), int(time.time())
        times = {"iat": now, "nbf": now, "exp": int(made.expires) + 1}
        claims = {"aud": resource, "iss": "https://sts.windows.net/tenant/", **times}
        parts = [json.dumps({"alg": "RS256"}), json.dumps(claims), made.secret]
        encoded = (base64.urlsafe_b64encode(part.encode()).rstrip(b"=") for part in parts)
        made.token = b".".join(encoded).decode()
        return made

    def _azure(self, request: Request) -> Reply:
        form, query = dict(parse_qsl(request.body.decode())), request.query
        if request.path == "/tenant/oauth2/v2.0/token":
            proof = form.get("client_secret", form.get("client_assertion"))
            if (form["client_id"], proof) == ("client", PROOF) and form["scope"]:
                made = self._entra_token(form["scope"].removesuffix("/.default"))
                return Reply.of({"access_token": made.token, "expires_in": int(self.lifetime)})
            return Reply.of({"error": "invalid_client", "error_description": f"not {proof}"}, 401)
        needs = {
            "/metadata/identity/oauth2/token": ("Metadata", "true", "2018-02-01"),
            "/app": ("X-IDENTITY-HEADER", PROOF, "2019-08-01"),
        }
        if request.path not in needs:
            return Reply(404)
        header, value, version = needs[request.path]
        if request.headers.get(header) != value or query.get("api-version") != version:
            return Reply.of({"error": "invalid_request"}, 400)
        made = self._entra_token(query["resource"])
        # Numbers come as text, and `expires_in` is that of the token when it was new.
        times = {"expires_on": str(int(made.expires)), "expires_in": "86399"}
        return Reply.of({"access_token": made.token, "resource": query["resource"], **times})


class GuardedStore(Server):
    """Passes on to `store`, with that store's own keys, what `cloud` does not refuse."""

    def __init__(self, cloud: Cloud, store: S3Storage) -> None:
        self.cloud, self.store = cloud, store
        super().__init__(lambda request: cloud.judge(request) or self.forward(request))
        self.endpoint = self.url

    def forward(self, request: Request) -> Reply:
        kept = ("range", "content-md5", "content-type")
        headers = {name: text for name, text in request.headers.items() if name.lower() in kept}
        again = AWSRequest(
            request.method, self.store.endpoint + request.target, headers, request.body
        )
        keys = Credentials(self.store.access_key, self.store.secret_key)
        S3SigV4Auth(keys, "s3", self.store.region).add_auth(again)
        return fetch(request.method, again.url, request.body or None, dict(again.headers.items()))


class GuardedAzure(Server):
    """Stands before Azurite, which judges every request, and also refuses revoked tokens."""

    def __init__(self, cloud: Cloud, azurite: Azurite) -> None:
        def serve(request: Request) -> Reply:
            headers = dict(request.headers.items())
            refusal = "Bearer" in headers.get("Authorization", "") and cloud.judge(request)
            url = azurite.url + request.target
            return refusal or fetch(request.method, url, request.body or None, headers, azurite.tls)

        super().__init__(serve)
        self.endpoint = f"{self.url}/{azurite.storage.account}"
        self.store = replace(azurite.storage, endpoint=self.endpoint)


class GcsOnS3(PyArrowFileIO):
    """PyIceberg's `py-io-impl` for gs:// locations whose files are in the S3 store."""

    def _initialize_fs(self, scheme: str, netloc: str | None = None) -> Any:
        return super()._initialize_fs("s3", netloc)


def vended(keys: Issued, announced: bool = True) -> Mapping[str, str | None]:
    """Keys as a catalog's reply has them."""
    return {
        "s3.access-key-id": keys.key,
        "s3.secret-access-key": keys.secret,
        "s3.session-token": keys.token,
        **({"s3.session-token-expires-at-ms": str(int(keys.expires * 1000))} if announced else {}),
    }
