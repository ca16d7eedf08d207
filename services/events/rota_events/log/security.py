"""How a process proves itself to Kafka, and checks the broker in turn."""

import os
import ssl
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from rota_schemas.errors import RotaError

SECRET_VARIABLE = "ROTA_SASL_SECRET"


def read_secret(file: Path | None, variable: str) -> str | None:
    """From the file if one is named, else from the variable. Never from a flag, which any user can see."""
    if file is None:
        return os.environ.get(variable) or None
    try:
        secret = file.read_text("utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise RotaError(f"{file}: cannot read the secret: {error.strerror}") from None
    except UnicodeError:  # its message would quote the secret
        raise RotaError(f"{file}: the secret is not UTF-8 text") from None
    if not secret:
        raise RotaError(f"{file}: the file is empty, and should hold the secret")
    return secret


class Mechanism(StrEnum):
    PLAIN = "PLAIN"
    SCRAM_SHA_256 = "SCRAM-SHA-256"
    SCRAM_SHA_512 = "SCRAM-SHA-512"
    OAUTHBEARER = "OAUTHBEARER"


@dataclass(frozen=True, slots=True)
class Security:
    """It holds where the secrets are and never a secret, so it is safe to print."""

    tls: bool = False
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    sasl_mechanism: Mechanism | None = None
    sasl_user: str | None = None
    sasl_secret_file: Path | None = None

    def __post_init__(self) -> None:
        if self.tls_key and not self.tls_cert:
            raise RotaError("--tls-key needs --tls-cert")
        if (self.sasl_user or self.sasl_secret_file) and not self.sasl_mechanism:
            raise RotaError(f"SASL credentials need --sasl-mechanism: one of {', '.join(Mechanism)}")
        if self.sasl_mechanism not in (None, Mechanism.OAUTHBEARER) and not self.sasl_user:
            raise RotaError(f"--sasl-mechanism {self.sasl_mechanism} needs --sasl-user")

    def ssl_context(self) -> ssl.SSLContext | None:
        if not (self.tls or self.tls_ca or self.tls_cert):
            return None
        try:
            context = ssl.create_default_context(cafile=self.tls_ca)
        except OSError as error:
            raise RotaError(f"{self.tls_ca}: cannot read PEM certificates from --tls-ca: {error}") from error
        if self.tls_cert:
            try:
                context.load_cert_chain(self.tls_cert, self.tls_key, password="")
            except OSError as error:
                raise RotaError(
                    f"{self.tls_cert}: cannot read a PEM certificate with its unencrypted key: {error}"
                ) from error
        return context

    def secret(self) -> str:
        """The password or token. The file is read each time, so that it can be rotated."""
        secret = read_secret(self.sasl_secret_file, SECRET_VARIABLE)
        if not secret:
            raise RotaError(f"SASL needs a password or token: give --sasl-secret-file, or set {SECRET_VARIABLE}")
        return secret
