"""A DNS server on loopback that answers from a table, and domains that sign their mail."""

import base64
import socketserver
import subprocess
import threading
from functools import cache

import dkim
import dns.flags
import dns.message
import dns.rcode
import dns.rdatatype
import dns.rrset
import nacl.signing

HANG, FAIL = object(), object()


class Dns:
    """`zone` maps a name to HANG, FAIL, or its records by type. "*" stands for all other names."""

    def __init__(self):
        self.zone = {}
        self.asked = []
        self.ttl = 300
        answer = self._answer

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                if reply := answer(dns.message.from_wire(self.request[0])):
                    self.request[1].sendto(reply.to_wire(), self.client_address)

        self._server = socketserver.UDPServer(("127.0.0.1", 0), Handler)
        self.address = f"127.0.0.1:{self._server.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def add(self, name, kind, value):
        if kind == "TXT":
            value = " ".join(f'"{value[at : at + 255]}"' for at in range(0, len(value), 255))
        self.zone.setdefault(name, {}).setdefault(kind, []).append(value)

    def publish_keys(self, domain):
        self.add(f"ed._domainkey.{domain}", "TXT", _ed25519_key(domain)[1])
        self.add(f"rsa._domainkey.{domain}", "TXT", _rsa_key()[1])

    def _answer(self, query):
        [question] = query.question
        name, kind = question.name.to_text(True), dns.rdatatype.to_text(question.rdtype)
        self.asked.append(name)
        records, reply = self.zone.get(name, self.zone.get("*")), dns.message.make_response(query)
        reply.flags |= dns.flags.RA
        if records is HANG:
            return None
        if records is FAIL:
            reply.set_rcode(dns.rcode.SERVFAIL)
        elif records is None:
            reply.set_rcode(dns.rcode.NXDOMAIN)
        elif kind in records:
            reply.answer = [
                dns.rrset.from_text_list(question.name, self.ttl, "IN", kind, records[kind])
            ]
        return reply


@cache
def _ed25519_key(domain):
    key = nacl.signing.SigningKey.generate()
    public = base64.b64encode(bytes(key.verify_key)).decode()
    return base64.b64encode(bytes(key)), f"v=DKIM1; k=ed25519; p={public}"


@cache
def _rsa_key():
    private = subprocess.check_output(["openssl", "genrsa", "-traditional", "2048"])
    command = ["openssl", "rsa", "-pubout", "-outform", "DER"]
    public = subprocess.run(command, input=private, capture_output=True, check=True).stdout
    return private, f"v=DKIM1; k=rsa; p={base64.b64encode(public).decode()}"


def signed(message, domain, algorithm=b"ed25519-sha256", **options):
    rsa = algorithm.startswith(b"rsa")
    selector, (key, _) = (b"rsa", _rsa_key()) if rsa else (b"ed", _ed25519_key(domain))
    options |= {"signature_algorithm": algorithm, "include_headers": [b"from", b"to", b"subject"]}
    return dkim.sign(message, selector, domain.encode(), key, **options) + message


def arc_sealed(message, domain):
    name = domain.encode()
    message = b"Authentication-Results: %s; dkim=pass\r\n%s" % (name, message)
    return b"".join(dkim.arc_sign(message, b"rsa", name, _rsa_key()[0], name)) + message
