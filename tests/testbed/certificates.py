"""Throwaway certificates for the TLS tests."""

from pathlib import Path

from .processes import run

CERTIFICATE_USER = "cert_only"


def generate(folder: Path, openssl: Path) -> None:
    """Writes two unrelated authorities, and from the first a certificate for the
    server (valid for `localhost`, not for its address) and one for a client."""
    folder.mkdir(mode=0o700)

    def issue(name: str, subject: str, options: str) -> None:
        request = "req -x509 -config /dev/null -newkey rsa:2048 -nodes -days 365"
        files = f"-keyout {name}.key -out {name}.crt -subj /CN={subject}"
        run([openssl, *f"{request} {files} {options}".split()], cwd=folder)

    authority = "-addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign"
    signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE"
    issue("ca", "sinkc-test-ca", authority)
    issue("other-ca", "unrelated-ca", authority)
    issue("server", "localhost", f"{signed} -addext subjectAltName=DNS:localhost")
    issue("client", CERTIFICATE_USER, f"{signed} -addext extendedKeyUsage=clientAuth")
    # Older kinds, with the same key.
    for name, options in (("v1", "-x509v1"), ("subject", "-addext basicConstraints=CA:FALSE")):
        request = "req -x509 -config /dev/null -key server.key -subj /CN=localhost -days 365"
        issued = f"-CA ca.crt -CAkey ca.key -out server-{name}.crt {options}"
        run([openssl, *f"{request} {issued}".split()], cwd=folder)
    run([openssl, "pkey", "-in", "server.key", "-pubout", "-out", "server.pub"], cwd=folder)
    # The form of key that PostgreSQL's JDBC driver reads.
    to_der = "pkcs8 -topk8 -nocrypt -outform DER -in client.key -out client.pk8"
    run([openssl, *to_der.split()], cwd=folder)
