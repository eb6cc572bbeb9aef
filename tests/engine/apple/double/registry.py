"""Downloads from a registry, with the retries and the messages of Apple's client.

Apple's own source has the message for an HTTP status. The others come from the libraries under it,
and are given here as other users of those libraries have reported them.
"""
import http.client
import json
import re
import ssl

import content
from common import Failure

# Apple's client waits for a second before each of these. The double does not.
RETRIES = 3


class Registry:
    def __init__(self, scheme, host, repository):
        self.scheme, self.host, self.repository = scheme, host, repository

    def send(self, method, path):
        if self.scheme == "https":
            # Loading the machine's roots would take longer than a pull, and no test needs them.
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            connection = http.client.HTTPSConnection(self.host, context=context)
        else:
            connection = http.client.HTTPConnection(self.host)
        try:
            connection.request(method, path, headers={
                "Accept": ", ".join(content.INDEX_TYPES + content.MANIFEST_TYPES)})
            return connection.getresponse()
        except ssl.SSLCertVerificationError:
            raise Failure("-9808: bad certificate format")
        except ssl.SSLError:
            raise Failure("-9836: bad protocol version")
        except ConnectionRefusedError:
            raise Failure("POSIXErrorCode(rawValue: 61): Connection refused")
        except (OSError, http.client.HTTPException):
            raise Failure("HTTPClientError.remoteConnectionClosed")

    def request(self, method, kind, name):
        """Tries again after a server error or a failure to connect, but not after a cut body."""
        # The double never contacts a registry that is not on loopback.
        if not re.fullmatch(r"(127\.0\.0\.[0-9]+|localhost):[0-9]+", self.host):
            raise Failure(f"failed to resolve either repository hostname {self.host}")
        path = f"/v2/{self.repository}/{kind}/{name}"
        for remaining in range(RETRIES, -1, -1):
            try:
                response = self.send(method, path)
            except Failure:
                if remaining:
                    continue
                raise
            if response.status < 500:
                break
        try:
            body = response.read()
        except (OSError, http.client.HTTPException):
            raise Failure("stream ended at an unexpected time")
        if response.status != 200:
            reason = json.dumps(json.loads(body)) if body.startswith(b'{"errors"') else "Unknown"
            raise Failure(f"HTTP request to {self.scheme}://{self.host}{path} failed with "
                          f"response: {response.status} {response.reason}. Reason: {reason}")
        return response, body

    def resolve(self, tag):
        response, _ = self.request("HEAD", "manifests", tag)
        return {"mediaType": response.getheader("Content-Type"),
                "digest": response.getheader("Docker-Content-Digest"),
                "size": int(response.getheader("Content-Length"))}

    def fetch(self, descriptor):
        is_manifest = descriptor["mediaType"] in content.INDEX_TYPES + content.MANIFEST_TYPES
        return self.request("GET", "manifests" if is_manifest else "blobs", descriptor["digest"])[1]
