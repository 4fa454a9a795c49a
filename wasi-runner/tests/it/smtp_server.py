"""An SMTP server on loopback, which adds each message to mail.jsonl as Python's own parser reads it.

Its arguments are a port, and `plain`, `starttls` or `implicit`. With TLS it reads server.pem and server.key, and wants
the login `ann` with the password `sesame`. It knows no gone@, puts busy@ off once, and takes no more than 8,000 bytes
for small@.
"""

import email
import email.policy
import json
import ssl
import sys
import threading
from typing import Any

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult


class Handler:
    has_put_off = False

    async def handle_RCPT(self, server: Any, session: Any, envelope: Any, address: str, options: list[str]) -> str:
        if address.startswith("gone@"):
            return "550 no such user"
        if address.startswith("busy@") and not self.has_put_off:
            self.has_put_off = True
            return "450 try later"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server: Any, session: Any, envelope: Any) -> str:
        if envelope.rcpt_tos[0].startswith("small@") and len(envelope.content) > 8000:
            return "552 too large"
        message: Any = email.message_from_bytes(envelope.content, policy=email.policy.default)
        seen = {
            "to": envelope.rcpt_tos,
            "headers": {name: str(value) for name, value in message.items()},
            "text": message.get_content().replace("\r\n", "\n"),
            "is_ascii": envelope.content.isascii(),
            "has_logged_in": bool(session.authenticated),
        }
        with open("mail.jsonl", "a") as file:
            file.write(json.dumps(seen) + "\n")
        return "250 OK"


def authenticate(server: Any, session: Any, envelope: Any, mechanism: str, login: Any) -> Any:
    return AuthResult(success=(login.login, login.password) == (b"ann", b"sesame"), handled=False)


port, security = int(sys.argv[1]), sys.argv[2]
settings: dict[str, Any] = {}
if security != "plain":
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain("server.pem", "server.key")
    settings = {"authenticator": authenticate}
    if security == "starttls":
        settings |= {"tls_context": context, "require_starttls": True, "auth_required": True}
    else:
        settings |= {"ssl_context": context, "auth_require_tls": False}
Controller(Handler(), hostname="127.0.0.1", port=port, server_hostname="localhost", ready_timeout=240, **settings).start()
threading.Event().wait()
